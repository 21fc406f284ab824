"""Words in, pictures out."""
