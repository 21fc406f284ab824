"""A machine that a plan runs on, as the installer sees it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from socket import socket
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from nemoclaw.installer.onsite import host
from nemoclaw.readiness import daemons
from nemoclaw.serving.contracts import Places

if TYPE_CHECKING:
    from docker import APIClient

    from nemoclaw.readiness.gpus import Gpu
    from nemoclaw.readiness.report import Report


class Filesystem(Struct, frozen=True):
    device: int
    mount: str
    free: int


class Node(ABC):
    id: str

    @property
    def host_key(self) -> str | None:
        """The digest of the key that a peer proved itself with."""
        return None

    @abstractmethod
    def call(self, function: Callable[..., Any], *arguments: object) -> Any:
        """Runs a module-level function of `readiness` or `onsite` there. Arguments and result are JSON."""

    @abstractmethod
    def report(self) -> "Report":
        """A fresh readiness report."""

    @abstractmethod
    def places(self) -> Places: ...

    @abstractmethod
    def docker(self, endpoint: str) -> "APIClient":
        """A client for the socket that readiness found there."""

    @abstractmethod
    def dial(self, path: str, deadline: float) -> AbstractContextManager[socket]:
        """A connection to a Unix socket there."""

    def gpus(self) -> list["Gpu"]:
        """As they are now."""
        from nemoclaw.readiness.gpus import Gpu
        from nemoclaw.readiness.producer import current_gpus

        return [Gpu(**fields) for fields in self.call(current_gpus)]

    def filesystem(self, path: str) -> Filesystem | None:
        """The one that holds `path`, or would; None where that cannot be measured."""
        found = self.call(host.filesystem, path)
        return Filesystem(*found) if found else None

    def port_taken(self, port: int, address: str = "127.0.0.1") -> str | None:
        """Why the port cannot be bound, naming its holder if that is visible; None if it can."""
        why: str | None = self.call(host.port_taken, port, address)
        return why


class LocalNode(Node):
    id = "local"

    def __init__(self, engine_path: str | None = None) -> None:
        self._engine_path = engine_path

    def call(self, function: Callable[..., Any], *arguments: object) -> Any:
        return function(*arguments)

    def report(self) -> "Report":
        from nemoclaw.readiness.producer import Host, produce_report

        return produce_report(Host(engine_path=self._engine_path))

    def places(self) -> Places:
        return Places(*host.places())

    def docker(self, endpoint: str) -> "APIClient":
        from docker import APIClient

        return APIClient(endpoint, version="auto")

    def dial(self, path: str, deadline: float) -> AbstractContextManager[socket]:
        return daemons.dial(path, deadline)

    def port_taken(self, port: int, address: str = "127.0.0.1") -> str | None:
        why = super().port_taken(port, address)
        if why == host.TAKEN:
            from nemoclaw.installer.process_table import listener

            if holder := listener(port):
                return f"{why} by {holder.name()} (pid {holder.pid})"
        return why


def connect(peers: tuple[str, ...]) -> dict[str, Node]:
    """This machine first, then each peer."""
    return {name: node_named(name) for name in (LocalNode.id, *peers)}


@cache
def node_named(name: str) -> Node:
    """One for each name in a process, so that a peer has one connection."""
    if name == LocalNode.id:
        return LocalNode()
    from nemoclaw.installer.ssh.peer import Peer

    return Peer(name)
