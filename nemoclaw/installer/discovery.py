"""Finds a Station's peer for --express. Only an address that the user's SSH already trusts is called."""

from nemoclaw.installer.node import LocalNode, node_named
from nemoclaw.installer.qualifying import fabric_of
from nemoclaw.serving.topologies.direct import station_neighbours


def trusted_neighbour() -> str | None:
    """One address is enough: the qualification proves that both rails lead to the same machine."""
    return next(filter(_trusted, station_neighbours(fabric_of(node_named(LocalNode.id)))), None)


def _trusted(address: str) -> bool:
    from nemoclaw.installer.ssh.config import target_of
    from nemoclaw.installer.ssh.trust import entries_for

    target = target_of(address)
    # A configuration that sends the address elsewhere does not lead to the far end of the rail.
    return target.host == address and any(not entry.marker for entry in entries_for(target))
