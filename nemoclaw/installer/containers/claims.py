"""Our claims on what we added to a node's Docker."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from nemoclaw.errors import Failed
from nemoclaw.installer.claims import Claim
from nemoclaw.installer.containers.daemon import CONFLICT, LABEL, Daemon, Owner, absent, imported_name
from nemoclaw.installer.node import node_named
from nemoclaw.serving.versions import at_least

if TYPE_CHECKING:
    from docker import APIClient


class _InDocker(Claim, frozen=True):
    node: str
    endpoint: str

    @property
    def daemon(self) -> Daemon:
        return Daemon(node_named(self.node), self.endpoint)

    def _used_by_a_stranger(self, **filters: str) -> bool:
        with self.daemon.api() as api, absent():
            users = api.containers(all=True, filters=filters)
            return any(f"{LABEL}deployment" not in (each["Labels"] or {}) for each in users)
        return False

    @contextmanager
    def _unless_in_use(self) -> Iterator["APIClient"]:
        """What somebody's container still uses stays."""
        try:
            with self.daemon.api() as api, absent():
                yield api
        except Failed as error:
            if error.details.get("status") != CONFLICT:
                raise


class Containers(_InDocker, frozen=True, tag="containers"):
    """Every container with a deployment's labels, so that none is left even if its plan is lost."""

    owner: Owner

    @property
    def download(self) -> bool:
        return False

    def describe(self) -> str:
        return f"The containers of {self.owner.deployment}{self.daemon.place}"

    def exists(self) -> bool:
        return False  # none with these labels can have been there before us

    def remove(self) -> None:
        for container in self.daemon.containers_of(self.owner):
            self.daemon.remove(container)


class Volume(_InDocker, frozen=True, tag="docker-volume"):
    name: str

    def describe(self) -> str:
        return f"the Docker volume {self.name}{self.daemon.place}"

    def exists(self) -> bool:
        return self.daemon.volume(self.name) is not None

    def size(self) -> int:
        with self.daemon.api() as api:
            # Later versions of the API drop this list; without a type, Docker measures every image too.
            version = "1.51" if at_least(api.api_version, "1.51") else api.api_version
            answer = api.get(f"{api.base_url}/v{version}/system/df?type=volume", timeout=api.timeout)
            volumes = answer.json().get("Volumes") or ()
            return sum(max(0, it["UsageData"]["Size"]) for it in volumes if it["Name"] == self.name)

    def adopted(self) -> bool:
        return self._used_by_a_stranger(volume=self.name)

    def remove(self) -> None:
        with self._unless_in_use() as api:
            api.remove_volume(self.name)


class PulledImage(_InDocker, frozen=True, tag="docker-image"):
    ref: str

    def describe(self) -> str:
        return f"the image {self.ref}{self.daemon.place}"

    def exists(self) -> bool:
        return self.daemon.image(self.ref) is not None

    def size(self) -> int:
        return int((self.daemon.image(self.ref) or {}).get("Size", 0))

    def adopted(self) -> bool:
        if (image := self.daemon.image(self.ref)) is None:
            return False
        # We pull by digest alone, so a tag is the user's. The containerd store lists digests among the tags.
        tags = {tag for tag in image.get("RepoTags") or () if "@" not in tag} - {imported_name(self.ref)}
        return bool(tags) or self._used_by_a_stranger(ancestor=image["Id"])

    def remove(self) -> None:
        with self._unless_in_use() as api:
            api.remove_image(imported_name(self.ref))
        if not self.adopted():
            with self._unless_in_use() as api:
                api.remove_image(self.ref)
