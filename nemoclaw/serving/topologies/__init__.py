"""Topology qualifications: whether these exact nodes are wired as a cluster preset needs."""
