"""A node that is reached over SSH. It connects when it is first needed."""

import errno
import hashlib
import json
import socket
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader
from typing import TYPE_CHECKING, Any

from nemoclaw.errors import Failed, Inconclusive, NemoclawError, Refused
from nemoclaw.installer.node import Node
from nemoclaw.installer.onsite import host
from nemoclaw.installer.ssh.config import Target, target_of
from nemoclaw.readiness.reading import read_report
from nemoclaw.readiness.report import Report, printable
from nemoclaw.serving.contracts import Places

if TYPE_CHECKING:
    from docker import APIClient

    from nemoclaw.installer.ssh.link import Link

_ANSWER_BYTES = 1 << 24
_RETRY_SECONDS = 30
_KINDS = {kind.exit_code: kind for kind in (Failed, Refused, Inconclusive)}


class Peer(Node):
    def __init__(self, name: str, target: Target | None = None) -> None:
        self.id, self._target = name, target
        self._connecting = threading.Lock()
        self._link: Link | None = None
        self._failure: NemoclawError | None = None
        self._retry_at = 0.0
        self._host_key: str | None = None

    @property
    def host_key(self) -> str | None:
        self._connected()
        return self._host_key

    def call(self, function: Callable[..., Any], *arguments: object) -> Any:
        return self.feed(None, function, *arguments)

    def feed(
        self,
        pieces: Callable[[int], Iterable[bytes]] | None,
        function: Callable[..., Any],
        *arguments: object,
    ) -> Any:
        """A call whose function gets, as its first argument, a way to ask for `pieces` from an offset on."""
        link = self._connected()
        named = {"module": function.__module__, "function": function.__name__}
        request = {**named, "arguments": arguments, "fed": pieces is not None}
        with link.open(request) as stream, stream.makefile("rb") as reader:
            answer = _read(reader)
            if pieces and "offset" in answer:
                with suppress(ConnectionError):  # the answer says why it stopped reading
                    for data in pieces(answer["offset"]):
                        stream.sendall(data)
                    stream.shutdown(socket.SHUT_WR)
                answer = _read(reader)
        if "result" not in answer:
            raise link.lost or self._error(answer, function)
        return answer["result"]

    @contextmanager
    def at(self, address: str) -> Iterator["Peer"]:
        """A connection of its own to another of its addresses, for bulk that must take that way."""
        other = Peer(self.id, target_of(self.id).at(address, self.call(host.ssh_port)))
        try:
            other._connected()
        except Failed as error:
            hint = f"Let its sshd answer on that address: the weights go there, not through {self.id}."
            raise Failed(error.code, f"At {address}, {error.message}", hint) from error
        try:
            yield other
        finally:
            if other._link:
                other._link.close()

    def report(self) -> Report:
        from nemoclaw.installer.onsite import reporting

        return read_report(self.call(reporting.report))

    def places(self) -> Places:
        return Places(*self.call(host.places))

    @contextmanager
    def dial(self, path: str, deadline: float) -> Iterator[socket.socket]:
        link = self._connected()
        try:
            with link.open({"socket": path}) as stream:
                yield stream
        except (OSError, ValueError) as error:
            raise link.lost or error from None

    def docker(self, endpoint: str) -> "APIClient":
        from nemoclaw.installer.ssh.docker_api import client_for

        return client_for(self._connected, endpoint)

    def _connected(self) -> "Link":
        """A lost link is made anew. A failure to do so stands for a while: one wait serves all callers."""
        with self._connecting:
            if self._failure and time.monotonic() < self._retry_at:
                raise self._failure
            if self._link is None or self._link.lost:
                try:
                    self._link = self._connect()
                except NemoclawError as error:
                    self._failure, self._retry_at = error, time.monotonic() + _RETRY_SECONDS
                    raise
            return self._link

    def _connect(self) -> "Link":
        from nemoclaw.installer.ssh.link import Link
        from nemoclaw.installer.ssh.login import log_in

        transport = log_in(self._target or target_of(self.id))
        self._host_key = "sha256:" + hashlib.sha256(transport.get_remote_server_key().asbytes()).hexdigest()
        return Link(self.id, transport)

    def _error(self, answer: dict[str, Any], function: Callable[..., Any]) -> NemoclawError:
        if "error" in answer:
            exit_code, code, message, hint = answer["error"]
            kind = _KINDS.get(exit_code, Failed)
            return kind(printable(code), f"On {self.id}: {printable(message)}", printable(hint))
        if "osError" in answer:
            number, words, path = answer["osError"]
            full = number in {errno.ENOSPC, errno.EDQUOT}
            return Failed(
                "disk_full" if full else "system_error",
                printable(f"On {self.id}: {words}{f': {path}' if path else ''}."),
                f"{'Free some space' if full else 'Mend that'} there, then run the command again.",
            )
        return Failed(
            "peer_failed",
            printable(f"On {self.id}, {function.__name__} failed: {answer['fault']}."),
            f"Run `nemoclaw probe --peer {self.id}` to see what that machine has.",
        )


def _read(reader: BufferedReader) -> dict[str, Any]:
    with suppress(ConnectionError, ValueError):
        return dict(json.loads(reader.readline(_ANSWER_BYTES)))
    return {"fault": "it ended without an answer"}
