"""Chooses a deployment's port, and tests ports before they are needed."""

from collections.abc import Container

from nemoclaw.errors import NemoclawError, Refused
from nemoclaw.installer.node import Node
from nemoclaw.serving.plan import LOOPBACK

_SEARCHED = 200


def require_free(
    node: Node, port: int, kind: type[NemoclawError] = Refused, address: str = LOOPBACK, movable: bool = True
) -> None:
    if why := node.port_taken(port, address):
        place = "" if node.id == "local" else f" on {node.id}"
        raise kind(
            "port_taken",
            f"Port {port}{place} {why}.",
            "Free it, or choose another with `nemoclaw install --port PORT`."
            if movable
            else "Free it: the nodes meet there.",
        )


def require_free_everywhere(node: Node, port: int, kind: type[NemoclawError] = Refused) -> None:
    """For a port that an engine binds by itself, on an address of its choice."""
    require_free(node, port, kind, "0.0.0.0", movable=False)


def next_free(
    node: Node, first: int, ours: Container[int], reserved: Container[int | None], address: str = LOOPBACK
) -> int:
    """`ours` are held by this deployment, and `reserved` belong to others even while they are stopped."""
    for port in range(first, min(first + _SEARCHED, 65536)):
        if port in ours or (port not in reserved and not node.port_taken(port, address)):
            return port
    return first  # preflight says who holds it
