"""Gives one end of a veth link an address, and the files by which Linux shows it as a RoCE port."""

import ipaddress
import os
from dataclasses import dataclass


@dataclass(frozen=True)
class Port:
    netdev: str
    rdma_device: str
    pci_address: str
    pci_device: str
    speed: int  # Mb/s
    gid_index: int = 3


# A Spark's QSFP port is two PCI functions, so one cable carries two rails.
SPARK_PORTS = (
    Port("enp1s0f0np0", "rocep1s0f0", "0000:01:00.0", "0x1021", 200_000),
    Port("enP2p1s0f0np0", "roceP2p1s0f0", "0002:01:00.0", "0x1021", 200_000),
)
SPARK_SECOND_PORTS = (
    Port("enp1s0f1np1", "rocep1s0f1", "0000:01:00.1", "0x1021", 200_000),
    Port("enP2p1s0f1np1", "roceP2p1s0f1", "0002:01:00.1", "0x1021", 200_000),
)
# The names and PCI addresses of a Station's ConnectX-8 ports are made up.
STATION_PORTS = (
    Port("cx8a", "mlx5_0", "0001:03:00.0", "0x1023", 400_000),
    Port("cx8b", "mlx5_1", "0001:03:00.1", "0x1023", 400_000),
)


def plug(host, port, address):
    """The files lie under host.root, where a test may change them. MTU, MAC and carrier are the kernel's."""
    host.ip(f"address add {address} dev {port.netdev}")
    sysfs = host.root / "sys"
    number = len(list(sysfs.glob("class/infiniband_verbs/*")))
    verbs = f"uverbs{number}"
    pci = sysfs / "devices/pci0000:00" / port.pci_address
    net, rdma = pci / "net" / port.netdev, pci / "infiniband" / port.rdma_device
    gid = ipaddress.IPv6Address(0xFFFF << 32 | int(ipaddress.ip_interface(address).ip)).packed.hex(":", 2)
    files = {
        pci / "vendor": "0x15b3",
        pci / "device": port.pci_device,
        pci / "class": "0x020000",
        pci / "infiniband_verbs" / verbs / "ibdev": port.rdma_device,
        net / "speed": port.speed,
        rdma / "ports/1/state": "4: ACTIVE",
        rdma / "ports/1/phys_state": "5: LinkUp",
        rdma / "ports/1/link_layer": "Ethernet",
    }
    for index, kind in ((port.gid_index - 1, "IB/RoCE v1"), (port.gid_index, "RoCE v2")):
        files[rdma / f"ports/1/gids/{index}"] = gid
        files[rdma / f"ports/1/gid_attrs/types/{index}"] = kind
        files[rdma / f"ports/1/gid_attrs/ndevs/{index}"] = port.netdev
    for path, value in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{value}\n")

    links = {
        net / "device": pci,
        rdma / "device": pci,
        sysfs / "bus/pci/devices" / port.pci_address: pci,
        sysfs / "class/net" / port.netdev: net,
        sysfs / "class/infiniband" / port.rdma_device: rdma,
        sysfs / "class/infiniband_verbs" / verbs: pci / "infiniband_verbs" / verbs,
    }
    for name in ("address", "carrier", "flags", "ifindex", "mtu", "operstate", "statistics"):
        links[net / name] = sysfs / "devices/virtual/net" / port.netdev / name
    for link, target in links.items():
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(f"{os.path.relpath(target.parent, link.parent)}/{target.name}")
    make_device = f"mkdir -p /dev/infiniband && mknod -m 666 /dev/infiniband/{verbs} c 1 3"
    host.run(["sh", "-c", make_device], user="root")
