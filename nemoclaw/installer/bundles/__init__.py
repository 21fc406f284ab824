"""Carries the artifacts of a preset to a machine with no internet."""
