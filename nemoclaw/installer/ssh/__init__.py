"""Reaches a peer over one SSH connection, which carries calls and the Docker API alike."""
