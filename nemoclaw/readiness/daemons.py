"""A plain GET to a daemon on this machine: no proxy, no redirect, and a limit on time and size."""

import json
import socket
import time
from typing import Any

_MAX_BYTES = 4 * 2**20


def get_json(address: str | tuple[str, int], path: str, deadline: float) -> dict[str, Any]:
    """From a Unix socket's path, or an IP address and port. Raises OSError or ValueError."""
    if isinstance(address, str):
        family = socket.AF_UNIX
    else:
        family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
    reply = bytearray()
    with socket.socket(family) as connection:
        connection.settimeout(_left(deadline))
        connection.connect(address)
        # HTTP/1.0 rules out chunks and keep-alive, so the body is all that follows the head.
        connection.sendall(f"GET {path} HTTP/1.0\r\nHost: localhost\r\n\r\n".encode())
        while chunk := connection.recv(65536):
            reply += chunk
            if len(reply) > _MAX_BYTES:
                raise ValueError("its answer is too long")
            connection.settimeout(_left(deadline))
    head, _, body = reply.partition(b"\r\n\r\n")
    if head[8:13] != b" 200 ":
        raise ValueError(f"its answer is not HTTP 200: {bytes(head[:40])!r}")
    document = json.loads(body)
    if not isinstance(document, dict):
        raise ValueError("its answer is not a JSON object")
    return document


def _left(deadline: float) -> float:
    left = deadline - time.monotonic()
    if left <= 0:
        raise TimeoutError("timed out")
    return left
