"""The lifecycle adapter of NInfer."""
