"""Imported files that wait for an install, each in a folder named by the hash that it was found to have."""

from pathlib import Path

from nemoclaw.installer.claims import Claim, Folder
from nemoclaw.installer.folders import data_root


def folder(sha256: str, data: str | None = None) -> Path:
    """It appears whole. `data` is another node's data folder."""
    return Path(data or data_root(), "imported", sha256)


def draft(sha256: str) -> Path:
    return folder(sha256).with_suffix(".importing")


def find(sha256: str) -> Path | None:
    return min(folder(sha256).glob("*"), default=None)


def held() -> frozenset[str]:
    return frozenset(path.name for path in folder("").glob("*"))


class Stocked(Claim, frozen=True, tag="imported"):
    sha256: str
    title: str

    @property
    def _folders(self) -> list[Folder]:
        return [Folder(str(place(self.sha256))) for place in (folder, draft)]

    def describe(self) -> str:
        return f"the imported files of {self.title}"

    def exists(self) -> bool:
        return False  # nobody else keeps anything there

    def size(self) -> int:
        return sum(each.size() for each in self._folders)

    def remove(self) -> None:
        for each in self._folders:
            each.remove()
