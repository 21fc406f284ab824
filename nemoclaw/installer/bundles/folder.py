"""A bundle on disk: files named by their hashes, and an index that vouches for nothing."""

import threading
from collections.abc import Callable, Iterator
from io import FileIO
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from nemoclaw.errors import Refused
from nemoclaw.installer.downloads import disk
from nemoclaw.installer.downloads.disk import Content
from nemoclaw.installer.downloads.watch import Watch
from nemoclaw.records import MALFORMED, Record

_LARGEST_DOCUMENT = 16 << 20
Notes = tuple[str, ...]
"""What an artifact needs said and no pin says, such as a file's name. Never trusted."""


class Piece(Struct, frozen=True):
    name: str
    digest: str  # a sha256, or a git blob id
    size: int | None

    @property
    def content(self) -> Content:
        return Content(self.digest, self.size)


class Entry(Record, frozen=True):
    platform: str
    artifacts: dict[str, Notes]  # by pin


class Index(Record, frozen=True):
    schema_version: Literal[1]
    presets: dict[str, Entry]


class Bundle:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.index_path = folder / "bundle.json"

    def path(self, piece: Piece) -> Path:
        return self.folder / "blobs" / piece.digest

    def size(self, piece: Piece) -> int:
        return disk.size_of(self.path(piece))

    def index(self) -> Index:
        if not self.folder.is_dir():
            raise invalid(f"There is no folder {self.folder}.")
        try:
            if not self.index_path.is_file() or disk.size_of(self.index_path) > _LARGEST_DOCUMENT:
                raise invalid(f"{self.folder} is no finished bundle: it has no proper bundle.json.")
            return msgspec.json.decode(self.index_path.read_bytes(), type=Index)
        except MALFORMED as error:
            raise invalid(f"{self.index_path} is damaged: {error}.") from error

    def document(self, sha256: str) -> bytes:
        piece = Piece("a manifest", sha256, None)
        if self.size(piece) > _LARGEST_DOCUMENT:
            raise self._corrupt(piece, "is too large")
        return b"".join(self.read(piece, Watch(lambda _: None, threading.Event())))

    def require(self, piece: Piece) -> None:
        """What can be told without reading it."""
        if not self.path(piece).is_file():
            raise self._corrupt(piece, "is missing")
        if piece.size not in (None, self.size(piece)):
            raise self._corrupt(piece, f"has {self.size(piece):,} bytes, not {piece.size:,}")

    def read(self, piece: Piece, watch: Watch) -> Iterator[bytes]:
        """Raises at the end unless these were the pinned bytes, so nothing may be kept before that."""
        self.require(piece)
        hasher = piece.content.hasher()
        with disk.explained(self.path(piece)), FileIO(self.path(piece)) as file:
            for data in disk.pieces(file, watch):
                hasher.update(data)
                watch.progress(file.tell())
                yield data
        if hasher.hexdigest() != piece.digest:
            raise self._corrupt(piece, f"has changed: its hash is {hasher.hexdigest()}")

    def _corrupt(self, piece: Piece, how: str) -> Refused:
        return Refused(
            "bundle_corrupt",
            f"{self.path(piece)}, which is {piece.name}, {how}.",
            "Copy the bundle again. Exporting into the same folder mends it.",
        )


Watches = Callable[[Piece], Watch]
"""Gives each piece of one job its own share of the progress."""


def invalid(message: str) -> Refused:
    return Refused("bundle_invalid", message, "Make the bundle with `nemoclaw cache export --preset ID DIR`.")
