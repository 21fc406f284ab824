"""The three qualifications: from what the nodes observed to a verdict, and from that to an artifact."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec import Struct

from nemoclaw.records import to_json
from nemoclaw.serving.snapshot import Node, subject_digest
from nemoclaw.serving.survey import Fabric, TopologyArtifact, output_digest
from nemoclaw.serving.topologies.cluster import (
    DIRECT_PAIR,
    STATION_PAIR,
    SWITCHED_EIGHT,
    TOPOLOGIES,
    Cluster,
    Member,
    Output,
)
from nemoclaw.serving.topologies.direct import wire_sparks, wire_stations
from nemoclaw.serving.topologies.links import Link, link_fault, links_of
from nemoclaw.serving.topologies.observed import Attempt, Fault, NodeFabric, Unqualified, require_none
from nemoclaw.serving.topologies.switched import wire_switch

_FAULTS_SHOWN = 4


class Qualification(Struct, frozen=True):
    node_count: int
    wire: Callable[[Mapping[str, NodeFabric]], list[Member]]
    unified_memory: bool = False


QUALIFICATIONS = {
    STATION_PAIR.id: Qualification(2, wire_stations),
    DIRECT_PAIR.id: Qualification(2, wire_sparks, unified_memory=True),
    SWITCHED_EIGHT.id: Qualification(8, wire_switch, unified_memory=True),
}


class Verdict(Struct, frozen=True):
    """It has a cluster and its fabric, or else faults."""

    id: str
    cluster: Cluster | None = None
    fabric: Fabric | None = None
    faults: tuple[Fault, ...] = ()

    @property
    def links(self) -> list[Link]:
        return links_of(self.cluster) if self.cluster else []

    @property
    def problems(self) -> tuple[str, ...]:
        rest = len(self.faults) - _FAULTS_SHOWN
        return (*map(str, self.faults[:_FAULTS_SHOWN]), *[f"And {rest} more."] * (rest > 0))


def judge_ports(id: str, fabrics: Mapping[str, NodeFabric]) -> Verdict:
    """The first half, which says what links there are to try."""
    qualification = QUALIFICATIONS[id]
    try:
        require_none(_node_faults(fabrics, qualification))
        members = qualification.wire(fabrics)
    except Unqualified as refusal:
        return Verdict(id, faults=refusal.faults)
    used = {(member.node, end.netdev) for member in members for end in member.rails}
    ports = [port for node, it in fabrics.items() for port in it.ports if (node, port.netdev) in used]
    fabric = Fabric(min(port.speed_mbps for port in ports), min(port.mtu for port in ports))
    return Verdict(id, Cluster(id, tuple(members)), fabric)


def judge_links(verdict: Verdict, attempts: Mapping[Link, Attempt]) -> Verdict:
    faults = tuple(filter(None, (link_fault(link, attempts[link]) for link in verdict.links)))
    return Verdict(verdict.id, faults=faults) if faults else verdict


def artifact_of(verdict: Verdict, nodes: Sequence[Node]) -> TopologyArtifact:
    contract, subject = TOPOLOGIES[verdict.id], subject_digest(nodes)
    output = to_json(Output(verdict.cluster)) if verdict.cluster else {}
    return TopologyArtifact(
        id=contract.id,
        schema_version=contract.schema_version,
        status="qualified" if verdict.cluster else "unqualified",
        subject=tuple(node.id for node in nodes),
        subject_digest=subject,
        output_digest=output_digest(subject, output),
        output=output,
        secret_handles=tuple(sorted(contract.secret_handles)),
        fabric=verdict.fabric,
        problems=verdict.problems,
        repair=verdict.faults[0].repair if verdict.faults else None,
    )


def _node_faults(fabrics: Mapping[str, NodeFabric], qualification: Qualification) -> Iterator[Fault]:
    for node, fabric in fabrics.items():
        if fabric.missing_programs:
            found = f"has no {' and no '.join(fabric.missing_programs)}"
            repair = f"On {node}, run `sudo apt install iproute2 iputils-ping`."
            yield Fault(f"Node {node}", found, "ip and ping for its rails to be tried", repair)
        if fabric.earlyoom and qualification.unified_memory:
            repair = f"On {node}, run `sudo systemctl disable --now earlyoom`."
            needed = "it stopped, since it kills an engine that fills unified memory"
            yield Fault(f"Node {node}", "runs earlyoom", needed, repair)
