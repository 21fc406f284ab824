"""A machine that a plan runs on, as the installer sees it."""

import errno
import os
import socket
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from msgspec import Struct

from nemoclaw.installer.downloads.locations import default_cache
from nemoclaw.installer.folders import data_root
from nemoclaw.readiness.report import Report
from nemoclaw.serving.contracts import Places

if TYPE_CHECKING:
    from docker import APIClient


class Filesystem(Struct, frozen=True):
    device: int
    mount: str
    free: int


class Node(Protocol):
    @property
    def id(self) -> str: ...

    def report(self) -> Report:
        """A fresh readiness report."""

    def places(self) -> Places: ...

    def filesystem(self, path: str) -> Filesystem | None:
        """The one that holds `path`, or would; None where that cannot be measured."""

    def port_taken(self, port: int, address: str = "127.0.0.1") -> str | None:
        """Why the port cannot be bound, naming its holder if that is visible; None if it can."""

    def docker(self, endpoint: str) -> "APIClient":
        """A client for the socket that readiness found there."""


class LocalNode:
    id = "local"

    def report(self) -> Report:
        from nemoclaw.readiness.producer import produce_report

        return produce_report()

    def places(self) -> Places:
        return Places(str(data_root()), str(default_cache()))

    def filesystem(self, path: str) -> Filesystem | None:
        place = Path(os.path.realpath(path))
        for folder in (place, *place.parents):
            with suppress(OSError):
                space = os.statvfs(folder)
                mount = next(each for each in (folder, *folder.parents) if each.is_mount())
                return Filesystem(folder.stat().st_dev, str(mount), space.f_bavail * space.f_frsize)
        return None

    def port_taken(self, port: int, address: str = "127.0.0.1") -> str | None:
        try:
            socket.create_server((address, port), family=_family(address)).close()
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                return f"cannot be bound on {address} ({os.strerror(error.errno or 0)})"
            from nemoclaw.installer.processes import listener

            holder = listener(port)
            return f"is taken by {holder.name()} (pid {holder.pid})" if holder else "is taken"
        return None

    def docker(self, endpoint: str) -> "APIClient":
        from docker import APIClient

        return APIClient(endpoint, version="auto")


def _family(address: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in address else socket.AF_INET


def connect(peers: tuple[str, ...]) -> dict[str, Node]:
    """This machine first, then each peer."""
    return {name: node_named(name) for name in (LocalNode.id, *peers)}


@cache
def node_named(name: str) -> Node:
    """One for each name in a process, so that a peer has one connection."""
    return LocalNode()
