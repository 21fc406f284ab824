"""Questions about the node that this runs on. Arguments and results are JSON."""

import errno
import os
import socket
import sys
from contextlib import suppress
from pathlib import Path

from nemoclaw.installer.downloads.locations import default_cache

TAKEN = "is taken"


def identity() -> str:
    """The same under every name of one running machine; clones of one disk image differ."""
    boot = Path("/proc/sys/kernel/random/boot_id")
    return f"{boot.read_text().strip()} {Path('/proc/self/ns/net').readlink()}" if boot.exists() else ""


def ssh_port() -> int:
    """The one that sshd listens on, which behind a forwarded port is not the one that was dialled."""
    return int(os.environ.get("SSH_CONNECTION", "22").split()[-1])


def own_folder(variable: str, default: str) -> Path:
    """By the XDG rules, on macOS too. A peer has no platformdirs, and must agree with its own nemoclaw."""
    given = Path(os.environ.get(variable, "").strip())
    return (given if given.is_absolute() else Path.home() / default) / "nemoclaw"


def data_root() -> Path:
    return own_folder("XDG_DATA_HOME", ".local/share")


def places() -> list[str]:
    return [str(data_root()), str(default_cache())]


def filesystem(path: str) -> tuple[int, str, int] | None:
    place = Path(os.path.realpath(path))
    for folder in (place, *place.parents):
        with suppress(OSError):
            space = os.statvfs(folder)
            mount = next(each for each in (folder, *folder.parents) if each.is_mount())
            return folder.stat().st_dev, str(mount), space.f_bavail * space.f_frsize
    return None


def port_taken(port: int, address: str) -> str | None:
    try:
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        socket.create_server((address, port), family=family).close()
        if sys.platform == "darwin":  # which lets one address be bound under a listener on all of them
            with socket.socket(family) as trial:
                trial.settimeout(1)
                return TAKEN if trial.connect_ex((address, port)) == 0 else None
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            return TAKEN
        return f"cannot be bound on {address} ({os.strerror(error.errno or 0)})"
    return None
