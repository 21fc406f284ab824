"""One revision of a model in the user's Hugging Face cache, kept in the layout that other tools expect."""

import os
import re
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cached_property
from io import FileIO
from pathlib import Path

import msgspec

from nemoclaw.errors import Failed, Refused
from nemoclaw.installer.downloads import disk, listing, transfer
from nemoclaw.installer.downloads.disk import Content, Partial
from nemoclaw.installer.downloads.hub_api import HubApi
from nemoclaw.installer.downloads.listing import HubFile, Listing
from nemoclaw.installer.downloads.locations import default_cache
from nemoclaw.installer.downloads.watch import POLL_SECONDS, Watch

__all__ = ["HubFile", "HubRepo", "default_cache"]

_FILES_AT_ONCE = 6


class HubRepo:
    """`receipts` is a folder of ours, where each hashed blob is noted so that it is hashed only once."""

    def __init__(self, cache: Path, repo: str, revision: str, receipts: Path) -> None:
        if not re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*@[0-9a-f]{40}", f"{repo}@{revision}", re.ASCII):
            raise Refused(
                "model_not_found",
                f"{repo!r} at {revision!r} does not name a commit of a model.",
                "Give OWNER/NAME and all 40 digits of the commit.",
            )
        self.repo, self.revision = repo, revision
        name = "models--" + repo.replace("/", "--")
        self._folder = cache / name
        self._locks = cache / ".locks" / name
        self._receipts = receipts / name
        self._listed: Listing | None = None
        self.snapshot = self._folder / "snapshots" / revision
        self.listing_path = self._folder / "trees" / f"{revision}.json"

    @cached_property
    def _api(self) -> HubApi:
        return HubApi(self.repo, self.revision)

    def files(self) -> tuple[HubFile, ...]:
        """Every file of the revision, from the saved listing or else from the hub. Writes nothing."""
        self._listed = self._listed or listing.load(self.listing_path) or self._api.listing()
        return self._listed.hub_files()

    def saved_files(self) -> tuple[HubFile, ...] | None:
        saved = listing.load(self.listing_path)
        return saved.hub_files() if saved else None

    def blob(self, file: HubFile) -> Path:
        """Where the bytes are. In a cache that was copied without its links, that is the snapshot."""
        entry = self.snapshot / file.path
        copied = os.path.isfile(entry) and not entry.is_symlink()  # noqa: PTH113 (never raises)
        return entry if copied else self._folder / "blobs" / file.etag

    def exists(self, file: HubFile) -> bool:
        """Whether a blob is there at all, verified or not."""
        return _fingerprint(self.blob(file)) is not None

    def has(self, file: HubFile) -> bool:
        """Whether the snapshot holds the file, unchanged since we hashed it."""
        return self._vouches_for(file, self.snapshot / file.path)

    def remaining(self, file: HubFile) -> int:
        return transfer.remaining(self.blob(file), file.size)

    def size_on_disk(self, files: Iterable[HubFile]) -> int:
        blobs = {self.blob(file) for file in files}
        return sum(disk.size_of(blob) + disk.size_of(disk.partial_path(blob)) for blob in blobs)

    def check_access(self, file: HubFile) -> None:
        """Refuses now what would fail a download later. Writes nothing."""
        for folder in (self._folder / "blobs", (self.snapshot / file.path).parent, self._receipts):
            disk.require_writable(folder)
        self._api.check_access(file)

    def download(
        self, files: Sequence[HubFile], watch: Watch, on_file: Callable[[HubFile], None] | None = None
    ) -> None:
        """Makes `has` true of each file, and gives each to `on_file` (from any thread) once it is."""
        watch.wait()
        on_disk = {file: file.size - self.remaining(file) for file in files}
        needs_hub = any(count < file.size for file, count in on_disk.items())
        counting, stop = threading.Lock(), threading.Event()

        def obtain(file: HubFile) -> None:
            def count(held: int) -> None:
                with counting:
                    on_disk[file] = min(held, file.size)
                    watch.progress(sum(on_disk.values()))

            own = msgspec.structs.replace(watch, progress=count, cancel=stop)
            own.wait()
            self._obtain(
                file, own, lambda partial: transfer.fill(partial, self._api.source(file), _content(file), own)
            )
            count(file.size)
            if on_file:
                on_file(file)

        watch.progress(sum(on_disk.values()))
        with ThreadPoolExecutor(_FILES_AT_ONCE) as pool:
            try:
                # The largest go first, so that no large file is left to finish alone.
                running = {pool.submit(obtain, file) for file in sorted(on_disk, key=lambda f: -f.size)}
                quiet = Watch(lambda _: None, stop)
                running.add(pool.submit(self._save_listing, needs_hub, quiet))
                while running:
                    done, running = wait(running, POLL_SECONDS, "FIRST_EXCEPTION")
                    watch.wait()
                    for future in done:
                        future.result()
            finally:
                stop.set()

    def adopt(self, file: HubFile, source: Path) -> None:
        """Copies a local file in, if it is the right one."""
        watch = Watch(lambda _: None, threading.Event())

        def copy(partial: Partial) -> None:
            partial.clear()
            if disk.size_of(source) == file.size and os.access(source, os.R_OK):
                with FileIO(source) as original:
                    for data in disk.pieces(original, watch):
                        partial.append(data)
            if partial.digest != file.etag:
                partial.clear()
                raise Failed(
                    "download_corrupt",
                    f"{source} is missing, unreadable or not {file.path} of {self.repo} "
                    f"({file.size:,} bytes, hash {file.etag}).",
                    "Copy it again from the machine that it came from.",
                )

        self._obtain(file, watch, copy)

    def remove(self, files: Sequence[HubFile]) -> None:
        """Deletes the files, except what another snapshot or a branch that the user fetched still uses."""
        with disk.explained(self._folder):
            blobs = {file: self.blob(file) for file in files}
            refs = (ref for ref in self._folder.glob("refs/**/*") if ref.is_file())
            theirs = any(ref.read_bytes().strip() == self.revision.encode() for ref in refs)
            for file in () if theirs else files:
                (self.snapshot / file.path).unlink(missing_ok=True)
            links = (entry for entry in self._folder.glob("snapshots/**/*") if entry.is_symlink())
            used = {link.readlink().name for link in links}
            for file, blob in blobs.items():
                disk.partial_path(blob).unlink(missing_ok=True)
                if not theirs and file.etag not in used:
                    blob.unlink(missing_ok=True)
                    (self._locks / f"{file.etag}.lock").unlink(missing_ok=True)
                if theirs or file.etag not in used:
                    for receipt in self._receipts.glob(f"{file.etag}-*"):
                        receipt.unlink(missing_ok=True)
            if not theirs:
                _prune(self.snapshot)
            if not self.snapshot.exists():
                self.listing_path.unlink(missing_ok=True)
            # All or nothing: the hub's tools call a repository without `snapshots` corrupt.
            if all(entry.is_dir() for entry in self._folder.rglob("*")):
                _prune(self._folder)
            _prune(self._locks)
            _prune(self._receipts)

    def _obtain(self, file: HubFile, watch: Watch, fill: Callable[[Partial], None]) -> None:
        if self.has(file):
            return
        blob, entry, content = self.blob(file), self.snapshot / file.path, _content(file)
        with disk.explained(blob):
            entry.parent.mkdir(parents=True, exist_ok=True)
            before = _fingerprint(blob)
            # Checking takes no lock and writes nothing there, so a full cache may be read-only.
            if not (self._vouches_for(file, blob) or content.is_in(blob, watch)):
                blob = self._folder / "blobs" / file.etag
                with disk.claim(blob, watch) as handle:
                    # Whoever held the claim before us may have brought it.
                    if _fingerprint(blob) == before or not content.is_in(blob, watch):
                        entry.unlink(missing_ok=True)
                        blob.unlink(missing_ok=True)
                        partial = Partial(handle, content, watch)
                        fill(partial)
                        partial.publish(blob)
            if _fingerprint(entry) != _fingerprint(blob):
                entry.unlink(missing_ok=True)
                with suppress(FileExistsError):  # another process made the same link
                    entry.symlink_to(os.path.relpath(blob, entry.parent))
            self._receipts.mkdir(parents=True, exist_ok=True)
            self._receipt(file, entry).touch()

    def _receipt(self, file: HubFile, path: Path) -> Path:
        """An empty file whose name says it all, so that none is ever half written."""
        return self._receipts / f"{file.etag}-{_fingerprint(path)}"

    def _vouches_for(self, file: HubFile, path: Path) -> bool:
        return _fingerprint(path) is not None and os.path.lexists(self._receipt(file, path))

    def _save_listing(self, may_ask: bool, watch: Watch) -> None:
        """The listing only saves later requests, so being without it fails nothing."""
        if listing.load(self.listing_path):
            return
        with suppress(Refused, OSError):
            if listed := self._listed or (self._api.listing(watch.wait) if may_ask else None):
                self.snapshot.parent.mkdir(parents=True, exist_ok=True)
                with disk.claim(self.listing_path, watch) as handle:
                    handle.truncate()
                    handle.write(msgspec.json.encode(listed))
                    disk.partial_path(self.listing_path).replace(self.listing_path)


def _content(file: HubFile) -> Content:
    return Content(file.etag, file.size)


def _fingerprint(path: Path) -> str | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ino}"


def _prune(folder: Path) -> None:
    """Removes `folder` and the folders in it, as far as they are empty."""
    for path, _, _ in os.walk(folder, topdown=False):
        with suppress(OSError):
            Path(path).rmdir()
