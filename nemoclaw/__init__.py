"""From a bare machine to a verified local OpenAI-compatible endpoint."""
