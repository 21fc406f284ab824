"""Gets a report from every node, and makes sure that they are different machines."""

import time
from collections.abc import Mapping

from nemoclaw.errors import NemoclawError, Refused
from nemoclaw.installer.node import LocalNode, Node
from nemoclaw.installer.onsite import host
from nemoclaw.installer.parallel import side_by_side
from nemoclaw.readiness.report import Report


def probe(nodes: Mapping[str, Node], engine_path: str | None = None) -> list[tuple[Report, float]]:
    """Each report, with the monotonic time at which it came."""
    _, *peers = nodes.values()
    first = _timed(LocalNode(engine_path))  # alone, while there is no other thread: the producer forks
    if not peers:
        return [first]
    try:
        _require_distinct(nodes)
        return [first, *side_by_side(_timed, peers)]
    except NemoclawError as error:
        raise Refused(error.code, error.message, error.hint) from error  # nothing has been changed


def _timed(node: Node) -> tuple[Report, float]:
    return node.report(), time.monotonic()


def _require_distinct(nodes: Mapping[str, Node]) -> None:
    seen: dict[str, str] = {}
    identities = side_by_side(lambda node: node.call(host.identity), nodes.values())
    for name, identity in zip(nodes, identities, strict=True):
        if identity and (other := seen.setdefault(identity, name)) != name:
            same = "this machine" if other == "local" else f"the same machine as {other}"
            raise Refused("peer_repeated", f"{name} is {same}.", "Name each other machine once.")
