"""Reports and intent to one plan: pure, with no file, socket, clock or environment."""
