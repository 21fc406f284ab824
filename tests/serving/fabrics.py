"""What the nodes of a sound cluster would say of their rails, and the survey that follows from it."""

from msgspec.structs import replace

from nemoclaw.serving.intent import Intent
from nemoclaw.serving.snapshot import build_snapshot
from nemoclaw.serving.topologies.cluster import DIRECT_PAIR, STATION_PAIR, SWITCHED_EIGHT
from nemoclaw.serving.topologies.judging import QUALIFICATIONS, artifact_of, judge_links, judge_ports
from nemoclaw.serving.topologies.observed import Address, Attempt, NodeFabric, Port
from tests.lab.rails import SPARK_PORTS, STATION_PORTS
from tests.serving.support import GB, MIB, SPARK, changed, survey

STATIONS, SPARKS, EIGHT = STATION_PAIR.id, DIRECT_PAIR.id, SWITCHED_EIGHT.id
STATION = changed(
    SPARK,
    {"platform.dgx_spark": False, "platform.dgx_station": True, "memory.total_bytes": 496 * GB},
    name="NVIDIA GB300",
    unified=False,
    total=256703 * MIB,
    free=256000 * MIB,
    compute_capability=103,
)


def at(interface, gids=(3,)):
    address, prefix = interface.split("/")
    return (Address(address, int(prefix), gids),)


def fabric(ports, host, prefix=30):
    """Its Nth port is 10.77.N.HOST."""
    return NodeFabric(
        tuple(
            Port(
                netdev=port.netdev,
                rdma_device=port.rdma_device,
                pci_id=f"15b3:{port.pci_device[2:]}",
                state="ACTIVE",
                link_layer="Ethernet",
                carrier=True,
                speed_mbps=port.speed,
                mtu=9000,
                mac=f"02:00:00:00:0{rail}:0{host}",
                verbs_device=f"/dev/infiniband/uverbs{rail}",
                addresses=at(f"10.77.{rail}.{host}/{prefix}"),
            )
            for rail, port in enumerate(ports)
        )
    )


def sound(id):
    if id == EIGHT:
        return {name: fabric(SPARK_PORTS[:1], host, 24) for host, name in enumerate("abcdefgh", 1)}
    ports = STATION_PORTS if id == STATIONS else SPARK_PORTS
    return {"a": fabric(ports, 1), "b": fabric(ports, 2)}


def with_port(fabrics, node, index=0, **changes):
    ports = list(fabrics[node].ports)
    ports[index] = replace(ports[index], **changes)
    return fabrics | {node: replace(fabrics[node], ports=tuple(ports))}


def judge(id, fabrics, only=None, **amiss):
    """Every link answers well, but for what is amiss on the one from and to the nodes in `only`."""
    verdict = judge_ports(id, fabrics)
    attempts = {}
    for link in verdict.links:
        well = Attempt(link.near.netdev, None, link.near.address, True, True, link.far.mac)
        attempts[link] = replace(well, **amiss) if (link.node, link.far_node) == only else well
    return judge_links(verdict, attempts)


def surveyed(host, fabrics):
    hosts = survey(*(host if isinstance(host, list) else [host] * len(fabrics)))
    nodes = build_snapshot(hosts, Intent()).nodes
    ids = [id for id, it in QUALIFICATIONS.items() if it.node_count == len(nodes)]
    return replace(hosts, topologies=tuple(artifact_of(judge(id, fabrics), nodes) for id in ids))
