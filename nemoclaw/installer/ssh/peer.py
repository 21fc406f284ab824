"""A node that is reached over SSH. It connects when it is first needed."""

import errno
import hashlib
import json
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from nemoclaw.errors import Failed, Inconclusive, NemoclawError, Refused
from nemoclaw.installer.node import Node
from nemoclaw.installer.onsite import host
from nemoclaw.installer.ssh.config import target_of
from nemoclaw.readiness.reading import read_report
from nemoclaw.readiness.report import Report, printable
from nemoclaw.serving.contracts import Places

if TYPE_CHECKING:
    from docker import APIClient

    from nemoclaw.installer.ssh.link import Link

_ANSWER_BYTES = 1 << 24
_KINDS = {kind.exit_code: kind for kind in (Failed, Refused, Inconclusive)}


class Peer(Node):
    def __init__(self, name: str) -> None:
        self.id = name
        self._connecting = threading.Lock()
        self._link: Link | None = None
        self._failure: NemoclawError | None = None
        self._host_key: str | None = None

    @property
    def host_key(self) -> str | None:
        self._connected()
        return self._host_key

    def call(self, function: Callable[..., Any], *arguments: object) -> Any:
        link = self._connected()
        request = {"module": function.__module__, "function": function.__name__, "arguments": arguments}
        with link.open(dict(request)) as stream, stream.makefile("rb") as reader:
            line = reader.readline(_ANSWER_BYTES)
        if not line.endswith(b"\n"):
            raise link.lost or self._error({"fault": "it ended without an answer"}, function)
        answer = json.loads(line)
        if "result" not in answer:
            raise self._error(answer, function)
        return answer["result"]

    def report(self) -> Report:
        return read_report(self.call(host.report))

    def places(self) -> Places:
        return Places(*self.call(host.linux_places))

    def docker(self, endpoint: str) -> "APIClient":
        from nemoclaw.installer.ssh.docker_api import client_for

        return client_for(self._connected, endpoint)

    def _connected(self) -> "Link":
        """A lost link is made anew. Once that fails it is not tried again, so one wait serves all callers."""
        with self._connecting:
            if self._failure:
                raise self._failure
            if self._link is None or self._link.lost:
                try:
                    self._link = self._connect()
                except NemoclawError as error:
                    self._failure = error
                    raise
            return self._link

    def _connect(self) -> "Link":
        from nemoclaw.installer.ssh.link import Link
        from nemoclaw.installer.ssh.login import log_in

        transport = log_in(target_of(self.id))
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
