"""A peer's end of the weights: what it lacks, taking a file in, and giving it up again."""

import fcntl
import os
from collections.abc import Callable, Iterable
from io import FileIO
from pathlib import Path
from typing import Any, NamedTuple

from nemoclaw.errors import Failed, Refused
from nemoclaw.installer.onsite import host
from nemoclaw.installer.onsite.layout import Layout, hasher, partial_path, size_of

_PIECE = 1 << 20
# Over JSON, a place is [cache, repo, revision] and a file is [path, size, etag].
Place = list[str]


class _File(NamedTuple):
    path: str
    size: int
    etag: str


def lacking(place: Place, files: list[list[Any]]) -> dict[str, int]:
    """The bytes still to come of each file that is not yet verified there."""
    layout = _layout(place)
    return {it.path: layout.remaining(it) for it in map(_File._make, files) if not layout.has(it)}


def require_writable(place: Place) -> None:
    blobs = _layout(place).folder / "blobs"
    nearest = next(folder for folder in (blobs, *blobs.parents) if os.path.lexists(folder))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise Refused(
            "cache_not_writable",
            f"{nearest} cannot be written to.",
            "Give that folder to the user who logs in there, or set HF_HOME for that user's SSH sessions.",
        )


def receive(ask: Callable[[int], Iterable[bytes]], place: Place, listed: list[Any]) -> None:
    """`ask` gives the file from an offset on. The hash decides, whatever came before and from where."""
    layout, file = _layout(place), _File._make(listed)
    entry, blob = layout.snapshot / file.path, layout.blob(file)
    entry.parent.mkdir(parents=True, exist_ok=True)
    if not (layout.vouches_for(file, blob) or _is_whole(blob, file)):
        blob = layout.folder / "blobs" / file.etag
        blob.parent.mkdir(exist_ok=True)
        entry.unlink(missing_ok=True)
        _fill(blob, file, ask)
    layout.admit(file, blob)


def size_on_disk(place: Place, listed: list[Any]) -> int:
    return _layout(place).size_on_disk([_File._make(listed)])


def exists(place: Place, listed: list[Any]) -> bool:
    return _layout(place).exists(_File._make(listed))


def remove(place: Place, listed: list[Any]) -> None:
    _layout(place).remove([_File._make(listed)])


def _layout(place: Place) -> Layout:
    cache, repo, revision = place
    return Layout(Path(cache), repo, revision, Path(host.places()[0], "verified"))


def _is_whole(blob: Path, file: _File) -> bool:
    if not blob.is_file() or size_of(blob) != file.size:
        return False
    with FileIO(blob) as handle:
        return bool(_hash_of(handle, file).hexdigest() == file.etag)


def _hash_of(handle: Any, file: _File) -> Any:
    found = hasher(file.etag, file.size)
    while data := handle.read(_PIECE):
        found.update(data)
    return found


def _fill(blob: Path, file: _File, ask: Callable[[int], Iterable[bytes]]) -> None:
    partial = partial_path(blob)
    with partial.open("a+b") as handle:
        fcntl.flock(handle, fcntl.LOCK_EX)  # a receiver whose link was cut holds it until it gives up
        if not partial.exists() and _is_whole(blob, file):
            return
        if size_of(partial) > file.size:
            handle.truncate(0)
        handle.seek(0)
        found = _hash_of(handle, file)
        for data in ask(handle.tell()):
            handle.write(data)
            found.update(data)
        handle.flush()
        if handle.tell() < file.size:
            raise Failed("copy_incomplete", f"{file.path} stopped coming.", "Check the link.")
        if found.hexdigest() != file.etag:
            partial.unlink()
            raise Failed(
                "copy_corrupt",
                f"{file.path} arrived with the hash {found.hexdigest()}, not {file.etag}.",
                "Check that machine's disk and memory.",
            )
        os.fsync(handle.fileno())
        partial.replace(blob)
