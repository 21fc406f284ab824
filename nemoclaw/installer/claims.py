"""Things that we made and may therefore remove."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import astuple

from nemoclaw.errors import NemoclawError
from nemoclaw.installer.downloads.hub import HubFile, HubRepo
from nemoclaw.installer.folders import data_root
from nemoclaw.installer.node import LocalNode, node_named
from nemoclaw.installer.onsite import trees, weights
from nemoclaw.records import Record


class Claim(Record, frozen=True, tag_field="kind"):
    """Recorded before the thing is made, so that no kill can leave it without an owner."""

    @property
    def download(self) -> bool:
        """Whether it is worth keeping after an uninstall, until a purge."""
        return True

    def describe(self) -> str | None:
        """None for what is too slight to list."""
        raise NotImplementedError

    def exists(self) -> bool:
        raise NotImplementedError

    def size(self) -> int:
        return 0

    def adopted(self) -> bool:
        """Whether the user has come to use it too, so that `remove` will leave it."""
        return False

    def remove(self) -> None:
        raise NotImplementedError


class Folder(Claim, frozen=True, tag="folder"):
    """One of ours, below a node's data folder."""

    path: str
    node: str = LocalNode.id

    def describe(self) -> str:
        return self.path if self.node == LocalNode.id else f"{self.path} on {self.node}"

    def exists(self) -> bool:
        return bool(node_named(self.node).call(trees.exists, self.path))

    def size(self) -> int:
        return int(node_named(self.node).call(trees.size, self.path))

    def remove(self) -> None:
        node = node_named(self.node)
        node.call(trees.remove, self.path, node.places().data)


class Scaffold(Claim, frozen=True, tag="scaffold"):
    """Folders that we had to make in a place that others use too; they go once they hold no file."""

    path: str
    node: str = LocalNode.id

    def describe(self) -> None:
        return None

    def exists(self) -> bool:
        return bool(node_named(self.node).call(trees.exists, self.path))

    def remove(self) -> None:
        node_named(self.node).call(trees.remove_if_bare, self.path)


def hub_repo(cache: str, repo: str, revision: str) -> HubRepo:
    return HubRepo(Path(cache), repo, revision, data_root() / "verified")


class CachedFile(Claim, frozen=True, tag="hub-file"):
    cache: str
    repo: str
    revision: str
    file: HubFile

    @property
    def _repo(self) -> HubRepo:
        return hub_repo(self.cache, self.repo, self.revision)

    def describe(self) -> str:
        return f"{self.repo} in {self.cache}"

    def exists(self) -> bool:
        return self._repo.exists(self.file)

    def size(self) -> int:
        return self._repo.size_on_disk([self.file])

    def remove(self) -> None:
        self._repo.remove([self.file])


class _CachedFiles(Claim, frozen=True):
    like: CachedFile
    files: tuple[HubFile, ...]

    def describe(self) -> str:
        return self.like.describe()

    def size(self) -> int:
        return self.like._repo.size_on_disk(self.files)

    def adopted(self) -> bool:
        return self.like._repo.has_a_branch()

    def remove(self) -> None:
        self.like._repo.remove(self.files)


def adopted(claims: Iterable[Claim]) -> set[Claim]:
    found: set[Claim] = set()
    for claim, members in together(claims).items():
        with suppress(NemoclawError):  # its daemon or its node is away
            found.update(members if claim.adopted() else ())
    return found


def together(claims: Iterable[Claim]) -> dict[Claim, Sequence[Claim]]:
    """Claims to measure or remove, each with those that it stands for.

    A revision's files become one, since a removal reads the whole repository.
    """
    groups: dict[object, list[Claim]] = {}
    for claim in claims:
        key = (claim.cache, claim.repo, claim.revision) if isinstance(claim, CachedFile) else claim
        groups.setdefault(key, []).append(claim)
    return {_merged(members): members for members in groups.values()}


def _merged(members: list[Claim]) -> Claim:
    files = [claim for claim in members if isinstance(claim, CachedFile)]
    return _CachedFiles(files[0], tuple(claim.file for claim in files)) if files else members[0]


class PeerFile(Claim, frozen=True, tag="peer-hub-file"):
    node: str
    place: tuple[str, str, str]  # cache, repo, revision
    file: HubFile

    def _call(self, function: Callable[..., Any]) -> Any:
        return node_named(self.node).call(function, self.place, astuple(self.file))

    def describe(self) -> str:
        return f"{self.place[1]} in {self.place[0]} on {self.node}"

    def exists(self) -> bool:
        return bool(self._call(weights.exists))

    def size(self) -> int:
        return int(self._call(weights.size_on_disk))

    def remove(self) -> None:
        self._call(weights.remove)
