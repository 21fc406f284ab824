"""The disk side of a download: a locked partial file that is hashed as it grows, and disk errors in words."""

import errno
import fcntl
import hashlib
import os
import pwd
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from io import FileIO
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from nemoclaw import units
from nemoclaw.errors import Failed, NemoclawError, Refused
from nemoclaw.installer.downloads.client import CHUNK
from nemoclaw.installer.downloads.watch import POLL_SECONDS, Watch
from nemoclaw.installer.onsite import layout
from nemoclaw.installer.onsite.layout import partial_path as partial_path
from nemoclaw.installer.onsite.layout import size_of as size_of

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future


_FLUSH_BYTES = 64 << 20


@cache
def _background() -> "Executor":
    """Hashing and flushing each cost as much as writing, so they run beside it."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(64, "disk")  # enough that no hash waits behind a slow flush


class Content(Struct, frozen=True):
    """What a file must hold."""

    digest: str
    """A sha256, or the 40 digits of a git blob id."""
    size: int | None

    def hasher(self) -> "hashlib._Hash":
        return layout.hasher(self.digest, self.size)

    def is_in(self, path: Path, watch: Watch) -> bool:
        if not path.is_file() or self.size not in (None, size_of(path)):
            return False
        hasher = self.hasher()
        with FileIO(path) as file:
            for data in pieces(file, watch):
                hasher.update(data)
        return hasher.hexdigest() == self.digest


class Partial:
    """The start of a file. Every byte goes straight to the kernel, so a kill loses none of them."""

    def __init__(self, file: FileIO, content: Content, watch: Watch) -> None:
        self._file, self._content, self._watch = file, content, watch
        self._hasher = content.hasher()
        self._hashing: Future[None] | None = None
        self._flushing: Future[None] | None = None
        self._unflushed = self.size = 0
        for data in pieces(file, watch):
            self._hasher.update(data)
            self.size += len(data)

    @property
    def digest(self) -> str:
        self._catch_up()
        return self._hasher.hexdigest()

    def _catch_up(self) -> None:
        if self._hashing:
            self._hashing.result()

    def _finish_flush(self) -> None:
        """The kernel tells of a failed write only once, so no flush may go unread."""
        if self._flushing:
            self._flushing.result()

    def append(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[self._file.write(rest) :]
        self._catch_up()
        self._hashing = _background().submit(self._hasher.update, data)
        self._unflushed += len(data)
        if self._unflushed >= _FLUSH_BYTES and (not self._flushing or self._flushing.done()):
            self._finish_flush()
            self._flushing, self._unflushed = _background().submit(os.fsync, self._file), 0
        self.size += len(data)
        self._watch.progress(self.size)

    def clear(self) -> None:
        self._file.seek(0)
        self._file.truncate()
        self._hasher, self.size = self._content.hasher(), 0

    def publish(self, destination: Path) -> None:
        self._finish_flush()
        os.fsync(self._file.fileno())  # or a power cut could leave a trusted name on lost bytes
        partial_path(destination).replace(destination)


def pieces(file: FileIO, watch: Watch) -> Iterator[bytes]:
    while data := file.read(CHUNK):
        watch.wait()
        yield data


@contextmanager
def claim(destination: Path, watch: Watch) -> Iterator[FileIO]:
    """Opens the partial file of `destination` once no other thread or process has it."""
    path = partial_path(destination)
    path.parent.mkdir(parents=True, exist_ok=True)
    while True:
        with FileIO(os.open(path, os.O_RDWR | os.O_CREAT, 0o666), "r+") as file:
            while not _try_lock(file):
                watch.progress(size_of(path))
                watch.wait(POLL_SECONDS)
            if not _is_at(file, path):  # the last holder published or dropped it
                continue
            try:
                yield file
            finally:
                if _is_at(file, path) and not size_of(path):
                    path.unlink()
            return


def _try_lock(file: FileIO) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:
        # Cluster filesystems may have no locks. Two writers then put the same bytes at the same offsets.
        if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP):
            raise
    return True


def _is_at(file: FileIO, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    except FileNotFoundError:
        return False


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turns a disk error met while working on `path` into one that a user can act on."""
    try:
        yield
    except OSError as error:
        named = error.filename2 or error.filename
        culprit = _nearest(Path(named) if isinstance(named, str | Path) else path)
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise Failed(
                "disk_full",
                f"No room is left for {path} ({error.strerror}); "
                f"{units.size(size_of(partial_path(path)))} of it is kept.",
                f"Free some space on the disk that holds {culprit}, then run `nemoclaw resume`.",
            ) from error
        if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise _not_writable(Failed, culprit) from error
        raise Failed(
            "download_failed",
            f"Working on {path} failed: {error.strerror or error}.",
            f"Check {culprit} and its disk, then run `nemoclaw resume`.",
        ) from error


def require_writable(folder: Path) -> None:
    """Refuses unless `folder` could be made and written to. Writes nothing."""
    nearest = _nearest(folder)
    if not (os.path.isdir(nearest) and os.access(nearest, os.W_OK | os.X_OK)):  # noqa: PTH112
        raise _not_writable(Refused, nearest, is_folder=True)


def _nearest(path: Path) -> Path:
    return next(place for place in (path, *path.absolute().parents) if os.path.lexists(place))


def _not_writable(kind: type[NemoclawError], path: Path, is_folder: bool = False) -> NemoclawError:
    reachable = os.access(path, os.F_OK)
    uid = (path.stat() if reachable else path.lstat()).st_uid
    try:
        owner = pwd.getpwuid(uid).pw_name
    except KeyError:
        owner = f"uid {uid}"
    quoted = shlex.quote(str(path))
    if not reachable or (is_folder and not path.is_dir()):
        repair = f"Move {quoted} away, or mount the disk that it points to: it is not a folder."
    elif os.statvfs(path).f_flag & os.ST_RDONLY:
        repair = "Its filesystem is read-only: mount it for writing, or keep the cache elsewhere."
    elif uid == os.getuid():
        repair = f"Run: chmod -R u+rwX {quoted}"
    elif any(part.startswith("models--") for part in path.parts) or Path.home() in path.parents:
        repair = f"Run: sudo chown -R {os.getuid()}:{os.getgid()} {quoted}"
    else:  # taking over a folder such as /mnt would be bad advice
        repair = f"Ask {owner} for a folder there, or keep the cache elsewhere (HF_HOME for models)."
    return kind(
        "cache_not_writable",
        f"{path} cannot be written to; it belongs to {owner}.",
        repair,
        {"path": str(path), "owner": owner},
    )
