"""One pure materializer for each engine."""
