"""Judges each node's ports on their own, before any is paired with another node's."""

import re
from collections.abc import Iterator
from ipaddress import IPv4Address, IPv4Network

from msgspec import Struct

from nemoclaw.serving.topologies.cluster import End
from nemoclaw.serving.topologies.observed import Address, Fault, NodeFabric, Port

JUMBO = 9000
GUIDE = "docs/clusters.md shows how to set up the rails."
REFRESH_GIDS = "Take the port down and up again, which rebuilds its GID table."

_PRIVATE = [IPv4Network(block) for block in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")]
_UNICAST_MAC = re.compile(r"(?!(00:){5}00)[0-9a-f][02468ace](:[0-9a-f]{2}){5}")


class Card(Struct, frozen=True):
    """The network adapter that a qualification asks for."""

    name: str
    pci_id: str
    speed_mbps: int
    larger_mtu: bool  # whether an MTU above 9000 will do

    def rails(self, fabric: NodeFabric) -> list[Port]:
        """A port without an address is one that the operator does not use."""
        used = (port for port in fabric.ports if port.pci_id == self.pci_id and port.addresses)
        return sorted(used, key=lambda port: port.rdma_device)


CONNECTX_7 = Card("ConnectX-7", "15b3:1021", 200_000, larger_mtu=True)
CONNECTX_8 = Card("ConnectX-8", "15b3:1023", 400_000, larger_mtu=False)


class Plug(Struct, frozen=True):
    """A node's port, with the one of its addresses that a rail would use."""

    node: str
    port: Port
    address: Address

    def __str__(self) -> str:
        return f"{self.port.netdev} on {self.node}"

    def end(self, gid_index: int | None = None) -> End:
        port, address = self.port, self.address
        return End(
            netdev=port.netdev,
            rdma_device=port.rdma_device,
            verbs_device=str(port.verbs_device),
            mac=port.mac,
            address=address.address,
            subnet=str(address.subnet),
            gid_index=address.gid_indexes[0] if gid_index is None else gid_index,
        )


def private(address: Address) -> bool:
    subnet = address.subnet
    usable = IPv4Address(address.address) not in (subnet.network_address, subnet.broadcast_address)
    return usable and any(subnet.subnet_of(block) for block in _PRIVATE)


def inventory(fabric: NodeFabric, card: Card) -> str:
    def describe(port: Port) -> str:
        if port.pci_id != card.pci_id:
            return f"{port.netdev} (PCI id {port.pci_id}, no {card.name})"
        unused = "no IPv4 address" if port.carrier else "no link"
        return f"{port.netdev} ({', '.join(map(str, port.addresses)) or unused})"

    return ", ".join(map(describe, fabric.ports)) or "no RDMA port"


def plug_faults(plug: Plug, card: Card) -> Iterator[Fault]:
    port, where = plug.port, str(plug)
    if not port.carrier or port.state != "ACTIVE":  # its speed and GIDs are then missing too
        found = f"is {port.state}" if port.carrier else "has no carrier"
        yield Fault(where, found, "an ACTIVE link", "Check the cable, and that both of its ends are up.")
        return
    if port.link_layer != "Ethernet":
        yield Fault(where, f"is in {port.link_layer} mode", "Ethernet", "Set its link type with mlxconfig.")
    if port.speed_mbps != card.speed_mbps:
        found, needed = f"runs at {port.speed_mbps:,} Mb/s", f"{card.speed_mbps:,}"
        yield Fault(where, found, needed, "Check the cable's rating and the speed set at both ends.")
    if port.mtu < JUMBO or (port.mtu > JUMBO and not card.larger_mtu):
        repair = (
            f"On {plug.node}, run `sudo ip link set {port.netdev} mtu {JUMBO}`, and set it in netplan too."
        )
        yield Fault(where, f"has MTU {port.mtu}", f"{'at least ' * card.larger_mtu}{JUMBO}", repair)
    if not _UNICAST_MAC.fullmatch(port.mac):
        yield Fault(where, f"has the MAC address {port.mac}", "a unicast one", "Restore its own MAC address.")
    if not port.verbs_device:
        repair = f"On {plug.node}, run `sudo modprobe ib_uverbs`."
        yield Fault(where, "has no verbs device", "a /dev/infiniband/uverbsN", repair)
    if not plug.address.gid_indexes:
        yield Fault(where, "has no RoCE v2 GID", f"one for {plug.address.address}", REFRESH_GIDS)
