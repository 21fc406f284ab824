"""Pairs the ports of two nodes that are cabled to each other by two rails, each a private /30."""

from collections.abc import Iterator, Mapping
from itertools import combinations

from nemoclaw.serving.topologies.cluster import Member
from nemoclaw.serving.topologies.observed import Address, Fault, NodeFabric, Port, Unqualified, require_none
from nemoclaw.serving.topologies.ports import (
    CONNECTX_7,
    CONNECTX_8,
    GUIDE,
    REFRESH_GIDS,
    Card,
    Plug,
    inventory,
    plug_faults,
    private,
)

_USUAL_GID_INDEX = 3


def wire_sparks(fabrics: Mapping[str, NodeFabric]) -> list[Member]:
    """Either QSFP port will do, at either end: nothing here depends on a port's name."""
    sides = _paired(fabrics, CONNECTX_7)
    return [Member(side[0].node, tuple(plug.end() for plug in side)) for side in sides]


def wire_stations(fabrics: Mapping[str, NodeFabric]) -> list[Member]:
    """NCCL and UCX take one GID index for both rails, so it must be right for every end."""
    sides = _paired(fabrics, CONNECTX_8)
    plugs = [plug for side in sides for plug in side]
    shared = set.intersection(*(set(plug.address.gid_indexes) for plug in plugs))
    if not shared:
        each = ", ".join(f"{' or '.join(map(str, plug.address.gid_indexes))} for {plug}" for plug in plugs)
        found = f"has the RoCE v2 GID index {each}"
        raise Unqualified(Fault("The pair", found, "one index on all four ports", REFRESH_GIDS))
    index = _USUAL_GID_INDEX if _USUAL_GID_INDEX in shared else min(shared)
    return [Member(side[0].node, tuple(plug.end(index) for plug in side)) for side in sides]


def station_neighbours(fabric: NodeFabric) -> list[str]:
    """A /30 holds two hosts, so a Station's own addresses say where its peer would be."""
    rails = CONNECTX_8.rails(fabric)
    return [_far_end(it) for port in rails for it in _rail_addresses(port)] if len(rails) == 2 else []


def _paired(fabrics: Mapping[str, NodeFabric], card: Card) -> tuple[list[Plug], list[Plug]]:
    require_none(fault for node, fabric in fabrics.items() for fault in _side_faults(node, fabric, card))
    near, far = (
        [Plug(node, port, _rail_addresses(port)[0]) for port in card.rails(fabric)]
        for node, fabric in fabrics.items()
    )
    require_none(fault for plug in (*near, *far) for fault in plug_faults(plug, card))
    require_none(_clashes(near, far))
    opposite = {_far_end(plug.address): plug for plug in far}
    addresses = " and ".join(f"{plug.address} on {plug.port.netdev}" for plug in far)
    require_none(
        Fault(
            str(plug),
            f"is {plug.address} while {far[0].node} has {addresses}",
            f"{_far_end(plug.address)}/30 at the far end",
            GUIDE,
        )
        for plug in near
        if plug.address.address not in opposite
    )
    return near, [opposite[plug.address.address] for plug in near]


def _side_faults(node: str, fabric: NodeFabric, card: Card) -> Iterator[Fault]:
    rails = card.rails(fabric)
    if len(rails) != 2:
        needed = f"exactly two {card.name} ports with an address"
        yield Fault(f"Node {node}", f"has {inventory(fabric, card)}", needed, GUIDE)
        return
    for port in rails:
        if len(_rail_addresses(port)) != 1:
            found = f"has {', '.join(map(str, port.addresses))}"
            yield Fault(f"{port.netdev} on {node}", found, "one host address in a private /30", GUIDE)


def _clashes(near: list[Plug], far: list[Plug]) -> Iterator[Fault]:
    for one, other in combinations((*near, *far), 2):
        shared = {"the MAC address": (one.port.mac, other.port.mac)}
        if one.node == other.node:
            shared["the subnet"] = (str(one.address.subnet), str(other.address.subnet))
            shared["the RDMA device"] = (one.port.rdma_device, other.port.rdma_device)
        for what, (value, others) in shared.items():
            if value == others:
                yield Fault(str(other), f"shares {what} {value} with {one}", "its own", GUIDE)


def _rail_addresses(port: Port) -> list[Address]:
    return [address for address in port.addresses if address.prefix == 30 and private(address)]


def _far_end(address: Address) -> str:
    return next(host for host in map(str, address.subnet.hosts()) if host != address.address)
