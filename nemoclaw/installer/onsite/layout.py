"""Where one revision's files lie in a Hugging Face cache, and which of them we have hashed."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol


class Listed(Protocol):
    @property
    def path(self) -> str: ...

    @property
    def size(self) -> int: ...

    @property
    def etag(self) -> str: ...


class Layout:
    """`receipts` is a folder of ours, where each hashed blob is noted so that it is hashed only once."""

    def __init__(self, cache: Path, repo: str, revision: str, receipts: Path) -> None:
        self.repo, self.revision = repo, revision
        name = "models--" + repo.replace("/", "--")
        self.folder = cache / name
        self._locks = cache / ".locks" / name
        self._receipts = receipts / name
        self.snapshot = self.folder / "snapshots" / revision
        self.listing_path = self.folder / "trees" / f"{revision}.json"

    def blob(self, file: Listed) -> Path:
        """Where the bytes are. In a cache that was copied without its links, that is the snapshot."""
        entry = self.snapshot / file.path
        copied = os.path.isfile(entry) and not entry.is_symlink()  # noqa: PTH113 (never raises)
        return entry if copied else self.folder / "blobs" / file.etag

    def exists(self, file: Listed) -> bool:
        """Whether a blob is there at all, verified or not."""
        return fingerprint(self.blob(file)) is not None

    def has(self, file: Listed) -> bool:
        """Whether the snapshot holds the file, unchanged since we hashed it."""
        return self.vouches_for(file, self.snapshot / file.path)

    def vouches_for(self, file: Listed, path: Path) -> bool:
        return fingerprint(path) is not None and os.path.lexists(self._receipt(file, path))

    def remaining(self, file: Listed) -> int:
        return remaining(self.blob(file), file.size)

    def size_on_disk(self, files: Iterable[Listed]) -> int:
        blobs = {self.blob(file) for file in files}
        return sum(size_of(blob) + size_of(partial_path(blob)) for blob in blobs)

    def admit(self, file: Listed, blob: Path) -> None:
        """Puts a blob whose hash is right into the snapshot."""
        entry = self.snapshot / file.path
        if fingerprint(entry) != fingerprint(blob):
            entry.unlink(missing_ok=True)
            with suppress(FileExistsError):  # another process made the same link
                entry.symlink_to(os.path.relpath(blob, entry.parent))
        self._receipts.mkdir(parents=True, exist_ok=True)
        self._receipt(file, entry).touch()

    def has_a_branch(self) -> bool:
        """Whether the user has fetched this revision too: we go by commit, and write no ref."""
        refs = (ref for ref in self.folder.glob("refs/**/*") if ref.is_file())
        return any(ref.read_bytes().strip() == self.revision.encode() for ref in refs)

    def remove(self, files: Sequence[Listed]) -> None:
        """Deletes the files, except what another snapshot or a branch that the user fetched still uses."""
        blobs = {file: self.blob(file) for file in files}
        theirs = self.has_a_branch()
        for file in () if theirs else files:
            (self.snapshot / file.path).unlink(missing_ok=True)
        links = (entry for entry in self.folder.glob("snapshots/**/*") if entry.is_symlink())
        used = {link.readlink().name for link in links}
        for file, blob in blobs.items():
            partial_path(blob).unlink(missing_ok=True)
            if not theirs and file.etag not in used:
                blob.unlink(missing_ok=True)
                (self._locks / f"{file.etag}.lock").unlink(missing_ok=True)
        forgotten = {file.etag for file in files if theirs or file.etag not in used}
        for receipt in self._receipts.glob("*"):
            if receipt.name.partition("-")[0] in forgotten:
                receipt.unlink(missing_ok=True)
        if not theirs:
            prune(self.snapshot)
        if not self.snapshot.exists():
            self.listing_path.unlink(missing_ok=True)
        # All or nothing: the hub's tools call a repository without `snapshots` corrupt.
        if all(entry.is_dir() for entry in self.folder.rglob("*")):
            prune(self.folder)
        prune(self._locks)
        prune(self._receipts)

    def _receipt(self, file: Listed, path: Path) -> Path:
        """An empty file whose name says it all, so that none is ever half written."""
        return self._receipts / f"{file.etag}-{fingerprint(path)}"


def hasher(digest: str, size: int | None) -> "hashlib._Hash":
    """For a sha256, or the 40 digits of a git blob id."""
    if len(digest) == 40:
        return hashlib.sha1(f"blob {size}\0".encode(), usedforsecurity=False)
    return hashlib.sha256()


def partial_path(destination: Path) -> Path:
    """The suffix is one that the hub's own tools know as a leftover, but never write to."""
    return destination.with_name(destination.name + ".nemoclaw.incomplete")


def size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0


def remaining(destination: Path, size: int | None) -> int:
    """The bytes still to fetch, judged by sizes alone; 0 if the size is not known."""
    if size is None or size_of(destination) == size:
        return 0
    held = size_of(partial_path(destination))
    return size - held if held <= size else size


def fingerprint(path: Path) -> str | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ino}"


def prune(folder: Path) -> None:
    """Removes `folder` and the folders in it, as far as they are empty."""
    for path, _, _ in os.walk(folder, topdown=False):
        with suppress(OSError):
            Path(path).rmdir()
