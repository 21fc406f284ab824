"""One node's Docker daemon: the client, its errors in words, and the labels that prove what is ours."""

import os
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from typing import TYPE_CHECKING, Any

from nemoclaw.errors import Failed
from nemoclaw.installer.folders import Home
from nemoclaw.installer.node import Node
from nemoclaw.readiness.daemons import get
from nemoclaw.records import Record

if TYPE_CHECKING:
    from docker import APIClient

LABEL = "com.nvidia.nemoclaw."
CONFLICT = 409
_GRACE_SECONDS, _ANSWER_SECONDS = 10, 60
_connecting: dict[str, threading.Lock] = {}


class Owner(Record, frozen=True):
    """A deployment, as its labels name it."""

    uid: str
    deployment: str
    state: str  # its folder: one user may keep several
    node: str  # as the installer knows it, so that a peer's own deployments are not taken for ours

    @classmethod
    def of(cls, home: Home, node: Node) -> "Owner":
        return cls(str(os.getuid()), home.name, str(home.path), node.id)

    @property
    def labels(self) -> dict[str, str]:
        return {LABEL + field: getattr(self, field) for field in self.__struct_fields__}

    def owns(self, labels: Mapping[str, str] | None) -> bool:
        return self.labels.items() <= (labels or {}).items()

    def name(self, part: str) -> str:
        return f"nemoclaw-{self.uid}-{self.deployment}-{part}"


class Daemon:
    def __init__(self, node: Node, endpoint: str) -> None:
        self.node, self.endpoint = node, endpoint
        self.place = "" if node.id == "local" else f" on {node.id}"

    @contextmanager
    def api(self) -> Iterator["APIClient"]:
        """The client, for a block in which every error of Docker's becomes one of ours."""
        from docker.errors import APIError, DockerException
        from requests import RequestException
        from urllib3.exceptions import HTTPError

        try:
            with _connecting.setdefault(self.node.id, threading.Lock()):
                client = _client(self.node, self.endpoint)
            yield client
        except APIError as error:
            raise self.refusal(str(error.explanation or error), error.status_code) from error
        except (DockerException, RequestException, HTTPError) as error:
            raise self._unreachable() from error

    def _unreachable(self) -> Failed:
        peer = f" --peer {self.node.id}" if self.place else ""
        return Failed(
            "docker_unreachable",
            f"Docker{self.place} does not answer at {self.endpoint}.",
            f"Start Docker; `nemoclaw probe{peer}` says what is wrong with it.",
        )

    def refusal(self, words: str, status: int | None = None) -> Failed:
        words, details = words.strip()[-600:], {"status": status} if status else {}
        if "no space left on device" in words:
            hint = "Free some space there; `docker system df` shows what Docker holds."
            return Failed("disk_full", f"Docker's disk{self.place} is full: {words}", hint, details)
        hint = "Mend that; Docker's own log may say more."
        return Failed("docker_failed", f"Docker{self.place} said: {words}", hint, details)

    def container(self, name: str) -> dict[str, Any] | None:
        return self._inspect(f"/containers/{name}/json")

    def image(self, ref: str) -> dict[str, Any] | None:
        """Pulled or imported."""
        return self._inspect(f"/images/{ref}/json") or self._imported(ref)

    def runnable(self, ref: str) -> str:
        return str(found["Id"]) if (found := self._imported(ref)) else ref

    def _imported(self, ref: str) -> dict[str, Any] | None:
        return self._inspect(f"/images/{imported_name(ref)}/json")

    def volume(self, name: str) -> dict[str, Any] | None:
        return self._inspect(f"/volumes/{name}")

    def _inspect(self, path: str) -> dict[str, Any] | None:
        """Readiness's plain GET: importing the SDK costs more than all the rest of `status` or `plan`."""
        deadline = time.monotonic() + _ANSWER_SECONDS
        try:
            with self.node.dial(self.endpoint.removeprefix("unix://"), deadline) as connection:
                status, answer = get(connection, path, deadline)
        except (OSError, ValueError) as error:
            raise self._unreachable() from error
        if status not in {200, 404}:
            raise self.refusal(str(answer), status)
        return dict(answer) if status == 200 else None

    def containers_of(self, owner: Owner) -> dict[str, dict[str, str]]:
        """The labels of each, by its id."""
        wanted = [f"{label}={value}" for label, value in owner.labels.items()]
        with self.api() as api:
            return {it["Id"]: it["Labels"] for it in api.containers(all=True, filters={"label": wanted})}

    def log(self, container: str, **window: Any) -> str:
        with self.api() as api, absent():
            output: bytes = api.logs(container, **window)
            return output.decode(errors="replace")
        return ""

    def stop(self, container: str) -> None:
        with self.api() as api, absent():
            api.stop(container, timeout=_GRACE_SECONDS)

    def remove(self, container: str) -> None:
        """With its unnamed volumes, which may hold a key."""
        deadline = time.monotonic() + _GRACE_SECONDS
        while True:
            try:
                with self.api() as api, absent():
                    api.remove_container(container, v=True, force=True)
                return
            except Failed as error:
                # A killed run's own request to remove it may still be under way.
                if error.details.get("status") != CONFLICT or time.monotonic() > deadline:
                    raise
                time.sleep(0.1)


def imported_name(ref: str) -> str:
    """A loaded image cannot be found by its digest, so one that we proved is tagged with it."""
    return f"localhost/nemoclaw-imported:{ref.rpartition(':')[2]}"


def absent() -> suppress:
    from docker.errors import NotFound

    return suppress(NotFound)


@cache
def _client(node: Node, endpoint: str) -> "APIClient":
    return node.docker(endpoint)
