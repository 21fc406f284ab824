"""What a node says of its ports and links, and how a qualification says no."""

from collections.abc import Iterable
from ipaddress import IPv4Network
from typing import Annotated

from msgspec import Meta, Struct

from nemoclaw.records import Record
from nemoclaw.serving.topologies.cluster import Ipv4, Name, VerbsDevice


class Address(Record, frozen=True):
    address: Ipv4
    prefix: Annotated[int, Meta(ge=0, le=32)]
    gid_indexes: tuple[int, ...]  # of its RoCE v2 entries

    @property
    def subnet(self) -> IPv4Network:
        return IPv4Network((self.address, self.prefix), strict=False)

    def __str__(self) -> str:
        return f"{self.address}/{self.prefix}"


class Port(Record, frozen=True):
    netdev: Name
    rdma_device: Name
    pci_id: str
    state: str
    link_layer: str
    carrier: bool
    speed_mbps: int
    mtu: int
    mac: str
    verbs_device: VerbsDevice | None
    addresses: tuple[Address, ...]


class NodeFabric(Record, frozen=True):
    ports: tuple[Port, ...] = ()
    earlyoom: bool = False
    missing_programs: tuple[str, ...] = ()


class Attempt(Record, frozen=True):
    """One link, tried from one end."""

    device: str | None
    gateway: str | None
    source: str | None
    jumbo: bool
    plain: bool
    neighbour: str | None


class Fault(Struct, frozen=True):
    where: str
    found: str
    needed: str
    repair: str

    def __str__(self) -> str:
        return f"{self.where} {self.found}, but needs {self.needed}."


class Unqualified(Exception):
    def __init__(self, *faults: Fault) -> None:
        self.faults = faults


def require_none(faults: Iterable[Fault]) -> None:
    if found := tuple(faults):
        raise Unqualified(*found)
