"""Reads a node's RDMA ports and tries its links. It judges nothing, and answers in JSON's own types."""

import ipaddress
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from nemoclaw.readiness.host import Host

_JUMBO_PAYLOAD = 8972  # with the IP and ICMP headers, 9000 bytes
_PLAIN_PAYLOAD = 56


def read_fabric(host: Host | None = None) -> dict[str, Any]:
    host = host or Host()
    pairs = [
        (Path(device).name, Path(netdev).name)
        for device in host.listing("/sys/class/infiniband") or ()
        for netdev in host.listing(f"{device}/device/net") or ()
    ]
    if not pairs:
        return {}
    if missing := [program for program in ("ip", "ping") if not _find(host, program)]:
        return {"missingPrograms": missing}
    addresses = {link.get("ifname"): link.get("addr_info", []) for link in _ip(host, ["address show"])}
    processes = (folder for folder in host.listing("/proc") or () if Path(folder).name.isdigit())
    return {
        "ports": [_port(host, device, netdev, addresses.get(netdev, [])) for device, netdev in pairs],
        "earlyoom": any(host.read(f"{folder}/comm") == "earlyoom\n" for folder in processes),
    }


def try_links(links: list[list[str]], host: Host | None = None) -> list[dict[str, Any]]:
    """Each link is a netdev, its own address, and the address at the far end."""
    here = host or Host()
    # Asked with no source or device, as the engines connect: given a device, the kernel never says no.
    routes = {route["dst"]: route for route in _ip(here, [f"route get {far}" for _, _, far in links])}

    def attempt(link: list[str]) -> dict[str, Any]:
        netdev, near, far = link
        route = routes.get(far, {})
        way = {"device": route.get("dev"), "gateway": route.get("gateway"), "source": route.get("prefsrc")}
        on_rail = way == {"device": netdev, "gateway": None, "source": near}  # nothing is sent anywhere else
        jumbo = on_rail and _ping(here, near, far, _JUMBO_PAYLOAD)
        plain = jumbo or (on_rail and _ping(here, near, far, _PLAIN_PAYLOAD))
        return way | {"jumbo": jumbo, "plain": plain}

    with ThreadPoolExecutor(len(links)) as pool:
        attempts = list(pool.map(attempt, links))
    # After the pings, which fill this table.
    macs = {(entry["dev"], entry["dst"]): entry.get("lladdr") for entry in _ip(here, ["neighbor show"])}
    return [
        found | {"neighbour": macs.get((netdev, far))}
        for found, (netdev, _, far) in zip(attempts, links, strict=True)
    ]


def _port(host: Host, device: str, netdev: str, addresses: list[dict[str, Any]]) -> dict[str, Any]:
    rdma, net = f"/sys/class/infiniband/{device}", f"/sys/class/net/{netdev}"

    def read(path: str) -> str:
        return host.read(path).strip()

    port = f"{rdma}/ports/1"  # a ConnectX-7 or -8 function has one
    gids = [
        (int(index), str(ipaddress.IPv6Address(read(f"{port}/gids/{index}")).ipv4_mapped))
        for index in (Path(path).name for path in host.listing(f"{port}/gids") or ())
        if read(f"{port}/gid_attrs/types/{index}") == "RoCE v2"
        and read(f"{port}/gid_attrs/ndevs/{index}") == netdev
    ]
    verbs = [
        f"/dev/infiniband/{Path(it).name}" for it in host.listing(f"{rdma}/device/infiniband_verbs") or ()
    ]
    return {
        "netdev": netdev,
        "rdmaDevice": device,
        "pciId": f"{read(f'{rdma}/device/vendor')}:{read(f'{rdma}/device/device')}".replace("0x", ""),
        "state": read(f"{port}/state").rpartition(" ")[2],
        "linkLayer": read(f"{port}/link_layer"),
        "carrier": read(f"{net}/carrier") == "1",
        "speedMbps": max(int(read(f"{net}/speed") or 0), 0),  # without a link it is unreadable, or -1
        "mtu": int(read(f"{net}/mtu") or 0),
        "mac": read(f"{net}/address"),
        "verbsDevice": next((path for path in verbs if host.path(path).is_char_device()), None),
        "addresses": [
            {
                "address": it["local"],
                "prefix": it["prefixlen"],
                "gidIndexes": sorted(index for index, address in gids if address == it["local"]),
            }
            for it in addresses
        ],
    }


def _ip(host: Host, commands: list[str]) -> list[dict[str, Any]]:
    """One process for all the commands; one that fails adds no entry."""
    output = _run(host, "ip", "-json", "-4", "-force", "-batch", "-", stdin="\n".join(commands) + "\n").stdout
    return [entry for line in output.splitlines() for entry in json.loads(line)]


def _ping(host: Host, near: str, far: str, payload: int) -> bool:
    # With a deadline, ping goes on sending until one answer comes, so one lost frame is no failure.
    options = ("-4", "-n", "-M", "do", "-c", "1", "-i", "0.5", "-w", "2")
    return _run(host, "ping", *options, "-s", str(payload), "-I", near, far).returncode == 0


def _run(host: Host, program: str, *arguments: str, stdin: str = "") -> "subprocess.CompletedProcess[str]":
    argv = [_find(host, program) or program, *arguments]
    return subprocess.run(argv, input=stdin, capture_output=True, text=True, timeout=host.deadline_seconds)


def _find(host: Host, program: str) -> str | None:
    return host.which(program, "/usr/sbin", "/sbin")
