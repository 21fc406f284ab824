"""The Ollama lifecycle adapter."""
