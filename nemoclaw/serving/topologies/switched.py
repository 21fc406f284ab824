"""Finds the one subnet on which a switch joins every node."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from ipaddress import IPv4Network

from nemoclaw.serving.topologies.cluster import Member
from nemoclaw.serving.topologies.observed import Fault, NodeFabric, require_none
from nemoclaw.serving.topologies.ports import CONNECTX_7, GUIDE, Plug, inventory, plug_faults, private


def wire_switch(fabrics: Mapping[str, NodeFabric]) -> list[Member]:
    offered = [
        Plug(node, port, address)
        for node, fabric in fabrics.items()
        for port in CONNECTX_7.rails(fabric)
        for address in port.addresses
        if private(address)
    ]
    subnet = _commonest_subnet(offered)
    plugs = [plug for plug in offered if plug.address.subnet == subnet]
    # With two ports in one subnet, Linux answers ARP for both from either.
    needed = f"exactly one {CONNECTX_7.name} port in {subnet or 'a private subnet'}"
    require_none(
        Fault(f"Node {node}", f"has {inventory(fabric, CONNECTX_7)}", needed, GUIDE)
        for node, fabric in fabrics.items()
        if sum(plug.node == node for plug in plugs) != 1
    )
    require_none(fault for plug in plugs for fault in plug_faults(plug, CONNECTX_7))
    require_none(_odd_ones(plugs))
    return [Member(plug.node, (plug.end(),)) for plug in plugs]


def _commonest_subnet(plugs: Sequence[Plug]) -> IPv4Network | None:
    """Taken by majority, so that a refusal names the node that is wrong even if that is the head."""
    nodes = Counter(subnet for subnet, _ in dict.fromkeys((it.address.subnet, it.node) for it in plugs))
    return max(nodes, key=nodes.__getitem__, default=None)


def _odd_ones(plugs: Sequence[Plug]) -> Iterator[Fault]:
    ((mtu, _),) = Counter(plug.port.mtu for plug in plugs).most_common(1)
    owners: dict[str, Plug] = {}
    for plug in plugs:
        if plug.port.mtu != mtu:
            repair = f"On {plug.node}, run `sudo ip link set {plug.port.netdev} mtu {mtu}`."
            yield Fault(str(plug), f"has MTU {plug.port.mtu}", f"{mtu}, as the others have", repair)
        for address in (plug.address.address, plug.port.mac):
            if (owner := owners.setdefault(address, plug)) is not plug:
                yield Fault(str(plug), f"shares the address {address} with {owner}", "its own", GUIDE)
