"""What the installer does on a node itself. It is sent to peers, so it needs only a bare python3."""
