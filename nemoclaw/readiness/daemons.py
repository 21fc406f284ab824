"""A plain GET to a daemon on this machine: no proxy, no redirect, and a limit on time and size."""

import json
import re
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_MAX_BYTES = 4 * 2**20


def get_json(address: str | tuple[str, int], path: str, deadline: float) -> dict[str, Any]:
    """From a Unix socket's path, or an IP address and port. Raises OSError or ValueError."""
    with dial(address, deadline) as connection:
        status, document = get(connection, path, deadline)
    if status != 200:
        raise ValueError(f"its answer is not HTTP 200 but {status}")
    if not isinstance(document, dict):
        raise ValueError("its answer is not a JSON object")
    return document


@contextmanager
def dial(address: str | tuple[str, int], deadline: float) -> Iterator[socket.socket]:
    if isinstance(address, str):
        family = socket.AF_UNIX
    else:
        family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
    with socket.socket(family) as connection:
        connection.settimeout(_left(deadline))
        connection.connect(address)
        yield connection


def get(connection: socket.socket, path: str, deadline: float) -> tuple[int, Any]:
    """The status, and the body: JSON under 200, else text."""
    reply = bytearray()
    connection.settimeout(_left(deadline))
    # HTTP/1.0 rules out chunks and keep-alive, so the body is all that follows the head.
    connection.sendall(f"GET {path} HTTP/1.0\r\nHost: localhost\r\n\r\n".encode())
    while chunk := connection.recv(65536):
        reply += chunk
        if len(reply) > _MAX_BYTES:
            raise ValueError("its answer is too long")
        connection.settimeout(_left(deadline))
    head, _, body = reply.partition(b"\r\n\r\n")
    if not (status := re.match(rb"HTTP/1\.[01] (\d{3}) ", head)):
        raise ValueError(f"its answer is not HTTP: {bytes(head[:40])!r}")
    return int(status[1]), json.loads(body) if status[1] == b"200" else body.decode(errors="replace")


def _left(deadline: float) -> float:
    left = deadline - time.monotonic()
    if left <= 0:
        raise TimeoutError("timed out")
    return left
