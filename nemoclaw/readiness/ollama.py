"""The Ollama that is already here: an installed program, a running daemon, or Windows' daemon under WSL."""

import re
import socket
import struct
import time
from collections.abc import Iterator
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import NamedTuple

from nemoclaw.readiness.daemons import get_json
from nemoclaw.readiness.draft import Draft
from nemoclaw.readiness.host import Host
from nemoclaw.readiness.report import State

Address = IPv4Address | IPv6Address

_MAC_APP = "/Applications/Ollama.app/Contents/Resources"
_VERSION = r"\d+\.\d+\.\d+[\w.+-]*"
_LISTEN = "0A"


class Programs(NamedTuple):
    ollama: str | None
    version: str | None
    conda: str | None


class Daemon(NamedTuple):
    url: str | None = None
    version: str | None = None
    on_windows: bool = False
    bind: Address | None = None
    uid: int | None = None
    ignored: bool = False  # OLLAMA_HOST points elsewhere


def read_programs(host: Host) -> Programs:
    ollama = host.which("ollama", _MAC_APP)
    conda = next(filter(None, map(host.which, ("micromamba", "mamba", "conda"))), None)
    return Programs(ollama, ollama and _binary_version(host, ollama), conda)


def describe_programs(draft: Draft, programs: Programs) -> None:
    draft.observe("host.ollama.binary", programs.ollama or State.ABSENT)
    draft.observe("host.ollama.binary_version", programs.version if programs.ollama else State.ABSENT)
    draft.observe("host.toolchain.conda", programs.conda or State.ABSENT)


def read_daemon(host: Host) -> Daemon:
    scheme, name, port, path = parse_ollama_host(host.variable("OLLAMA_HOST"))
    address = _local_address(host, name) if scheme == "http" else None
    if address is None:
        return Daemon(ignored=True)
    deadline = time.monotonic() + host.deadline_seconds / 4
    try:
        version = get_json((str(address), port), f"{path}/api/version", deadline).get("version")
    except (OSError, ValueError):
        return Daemon()
    if not isinstance(version, str) or not re.fullmatch(_VERSION, version):
        return Daemon()
    daemon = Daemon(f"http://{f'[{address}]' if address.version == 6 else address}:{port}{path}", version)
    for bind, uid in _listeners(host, port):
        if bind == address or bind.is_unspecified:
            return daemon._replace(bind=bind, uid=uid)
    # With mirrored networking, WSL's loopback also reaches what listens on Windows.
    return daemon._replace(on_windows=host.wsl)


def describe_daemon(draft: Draft, daemon: Daemon) -> None:
    for prefix, on_windows in (("host.ollama.daemon", False), ("host.ollama.windows_daemon", True)):
        here = daemon.url and daemon.on_windows == on_windows
        draft.observe(f"{prefix}_url", daemon.url if here else State.ABSENT)
        draft.observe(f"{prefix}_version", daemon.version if here else State.ABSENT)
    bind = str(daemon.bind) if daemon.bind else None
    draft.observe("host.ollama.daemon_bind", bind if daemon.url else State.ABSENT)
    draft.observe("host.ollama.daemon_uid", daemon.uid if daemon.url else State.ABSENT)
    if daemon.ignored:
        draft.find("host.ollama.host_ignored")
    if daemon.bind and not daemon.bind.is_loopback:
        draft.find("host.ollama.daemon_exposed", address=daemon.bind)


def parse_ollama_host(value: str) -> tuple[str, str, int, str]:
    """Scheme, host, port and path by Ollama's own rules, under which `http://h` means port 80."""
    scheme, separator, rest = value.strip().strip("\"'").strip().rpartition("://")
    default = {"http": 80, "https": 443}.get(scheme.lower(), 11434)
    authority, slash, path = rest.partition("/")
    name, port = authority, ""
    if authority.startswith("["):
        name, _, port = authority[1:].partition("]")
    elif authority.count(":") == 1:  # more are a bare IPv6 address
        name, _, port = authority.partition(":")
    port = port.removeprefix(":")
    number = int(port) if re.fullmatch("[0-9]{1,5}", port) and int(port) < 65536 else default
    return scheme.lower() if separator else "http", name or "127.0.0.1", number, (slash + path).rstrip("/")


def _local_address(host: Host, name: str) -> Address | None:
    """The address to dial, if it is this machine's. No other machine's name is even looked up."""
    name = {"localhost": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(name.lower(), name)
    try:
        address = ip_address(socket.gethostbyname(name) if name.lower() == host.name.lower() else name)
        with socket.socket(socket.AF_INET if address.version == 4 else socket.AF_INET6) as trial:
            trial.bind((str(address), 0))  # only our own addresses can be bound
    except (OSError, ValueError):
        return None
    return address


def _listeners(host: Host, port: int) -> Iterator[tuple[Address, int]]:
    """The address and owner of each Linux socket that listens on a port."""
    for line in (host.read("/proc/net/tcp") + host.read("/proc/net/tcp6")).splitlines():
        _, local, _, state, _, _, _, uid, *_ = line.split()
        if state == _LISTEN and local.endswith(f":{port:04X}"):
            words = [int(word, 16) for word in re.findall(r"\w{8}", local)]  # each in host byte order
            address = ip_address(struct.pack(f"={len(words)}I", *words))
            yield getattr(address, "ipv4_mapped", None) or address, int(uid)


def _binary_version(host: Host, binary: str) -> str | None:
    import subprocess

    # It would ask the daemon at OLLAMA_HOST first; nothing can listen on port 0.
    environment = {"HOME": host.home, "PATH": host.variable("PATH"), "OLLAMA_HOST": "127.0.0.1:0"}
    try:
        done = subprocess.run(
            [binary, "--version"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=environment,
            timeout=host.deadline_seconds,
            encoding="utf-8",
            errors="replace",
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    versions = re.findall(f"version is ({_VERSION})", done.stdout + done.stderr)
    return str(versions[-1]) if versions else None
