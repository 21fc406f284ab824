"""Lists the links that a wiring stands on, and judges how each answered."""

from msgspec import Struct

from nemoclaw.serving.topologies.cluster import Cluster, End
from nemoclaw.serving.topologies.observed import Attempt, Fault
from nemoclaw.serving.topologies.ports import GUIDE, JUMBO


class Link(Struct, frozen=True):
    node: str
    near: End
    far_node: str
    far: End


def links_of(cluster: Cluster) -> list[Link]:
    """Every rail between every two nodes, from both ends."""
    return [
        Link(member.node, near, other.node, far)
        for member in cluster.members
        for other in cluster.members
        if other is not member
        for near, far in zip(member.rails, other.rails, strict=True)
    ]


def link_fault(link: Link, attempt: Attempt) -> Fault | None:
    near, far = link.near, link.far
    where, target = f"{near.netdev} on {link.node}", f"{far.address} ({far.netdev} on {link.far_node})"
    if (attempt.device, attempt.gateway, attempt.source) != (near.netdev, None, near.address):
        via = f" via {attempt.gateway}" if attempt.gateway else ""
        way = f"a route{via} over {attempt.device} from {attempt.source}" if attempt.device else "no route"
        repair = f"On {link.node}, see `ip route get {far.address}`, and mend the route."
        return Fault(where, f"has {way} to {target}", f"a direct one from {near.address}", repair)
    if attempt.neighbour not in (None, far.mac):
        found = f"finds the MAC address {attempt.neighbour} at {target}"
        repair = f"Check which port the cable leads to, and `ip neighbor show {far.address}` on {link.node}."
        return Fault(where, found, f"that port's own, {far.mac}", repair)
    if not attempt.plain:
        repair = "Check that the cables are not crossed, and that no firewall drops ICMP on the rail."
        return Fault(where, f"gets no answer from {target}", "one to a ping", repair)
    if not attempt.jumbo:
        repair = f"Allow an MTU of {JUMBO} on every port, route and switch between them."
        return Fault(where, f"reaches {target} with small frames only", f"{JUMBO} bytes to pass", repair)
    if attempt.neighbour is None:
        return Fault(where, f"has no neighbour entry for {target}", f"one for {far.mac}", GUIDE)
    return None
