"""The qualifications' contracts, and the output that they give to a materializer."""

from typing import Annotated

from msgspec import Meta

from nemoclaw.records import Record
from nemoclaw.serving.contracts import Topology

RAY_TOKEN = "ray-token"  # the secret handle of what a node must show to join Ray

# These come from a peer, and go into variables, arguments and a container's devices.
Name = Annotated[str, Meta(pattern=r"\A\w[\w.-]{0,63}\Z")]
Ipv4 = Annotated[str, Meta(pattern=r"\A((25[0-5]|(2[0-4]|1[0-9]|[1-9])?[0-9])(\.(?!\Z)|\Z)){4}\Z")]
VerbsDevice = Annotated[str, Meta(pattern=r"\A/dev/infiniband/uverbs[0-9]+\Z")]


class End(Record, frozen=True):
    """One node's end of a rail."""

    netdev: Name
    rdma_device: Name
    verbs_device: VerbsDevice
    mac: str
    address: Ipv4
    subnet: str
    gid_index: int


class Member(Record, frozen=True):
    node: str
    rails: tuple[End, ...]  # in the same order on every member

    @property
    def address(self) -> str:
        """Where the other nodes reach this one: its end of the first rail."""
        return self.rails[0].address


class Cluster(Record, frozen=True):
    """A qualification's output, and also the settings of every cluster plan."""

    qualification: str
    members: tuple[Member, ...]  # by rank, so the head comes first

    @property
    def head(self) -> Member:
        return self.members[0]


class Output(Record, frozen=True):
    topology: Cluster


def _contract(id: str, schema: str, *secret_handles: str) -> Topology:
    return Topology(
        id=id,
        schema_version=1,
        output_schema=f"nemoclaw.nvidia.com/{schema}/v1",
        output_type=Output,
        secret_handles=frozenset(secret_handles),
    )


STATION_PAIR = _contract("dgx-station.gb300.dual-cx8", "dual-station-topology", RAY_TOKEN)
DIRECT_PAIR = _contract("host-cluster.direct-cx7", "managed-cluster-topology")
SWITCHED_EIGHT = _contract("dgx-spark.gb10.eight-node-fabric", "switched-cluster-topology")
TOPOLOGIES = {topology.id: topology for topology in (STATION_PAIR, DIRECT_PAIR, SWITCHED_EIGHT)}
