"""What earlier plans left in a store of our own: tags that we pulled, and pulls that never ended."""

from pathlib import Path

from nemoclaw.installer.adapters.ollama.tags import OllamaTag
from nemoclaw.installer.claims import Claim


class SpareTag(OllamaTag, frozen=True, kw_only=True):
    note: str  # which says that it is there, for when the daemon is down

    def remove(self) -> None:
        Path(self.note).unlink(missing_ok=True)
        super().remove()


class PartialPulls(Claim, frozen=True):
    store: str

    @property
    def _files(self) -> list[Path]:
        return list(Path(self.store).glob("blobs/*-partial*"))

    def describe(self) -> str:
        return f"unfinished pulls in {self.store}"

    def size(self) -> int:
        return sum(path.stat().st_blocks * 512 for path in self._files)  # they are sparse

    def remove(self) -> None:
        for path in self._files:
            path.unlink(missing_ok=True)
