"""One revision of a model in the user's Hugging Face cache, kept in the layout that other tools expect."""

import os
import re
import threading
from collections.abc import Callable, Sequence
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
from nemoclaw.installer.onsite.layout import Layout, Listed, fingerprint

__all__ = ["HubFile", "HubRepo", "default_cache"]

_FILES_AT_ONCE = 6


class HubRepo(Layout):
    def __init__(self, cache: Path, repo: str, revision: str, receipts: Path) -> None:
        if not re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*@[0-9a-f]{40}", f"{repo}@{revision}", re.ASCII):
            raise Refused(
                "model_not_found",
                f"{repo!r} at {revision!r} does not name a commit of a model.",
                "Give OWNER/NAME and all 40 digits of the commit.",
            )
        super().__init__(cache, repo, revision, receipts)
        self._listed: Listing | None = None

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

    def check_access(self, file: HubFile) -> None:
        """Refuses now what would fail a download later. Writes nothing."""
        for folder in (self.folder / "blobs", (self.snapshot / file.path).parent, self._receipts):
            disk.require_writable(folder)
        self._api.check_access(file)

    def download(
        self, files: Sequence[HubFile], watch: Watch, on_file: Callable[[HubFile], None] | None = None
    ) -> None:
        """Makes `has` true of each file, and gives each to `on_file` (from any thread) once it is."""
        from concurrent.futures import ThreadPoolExecutor, wait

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

    def adopt(self, file: HubFile, source: Path, watch: Watch) -> None:
        """Copies a local file in, if it is the right one."""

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

    def keep_listing(self, listed: Listing, watch: Watch) -> None:
        if listing.load(self.listing_path) != listed:
            self.snapshot.parent.mkdir(parents=True, exist_ok=True)
            with disk.claim(self.listing_path, watch) as handle:
                handle.truncate()
                handle.write(msgspec.json.encode(listed))
                disk.partial_path(self.listing_path).replace(self.listing_path)

    def remove(self, files: Sequence[Listed]) -> None:
        with disk.explained(self.folder):
            super().remove(files)

    def _obtain(self, file: HubFile, watch: Watch, fill: Callable[[Partial], None]) -> None:
        if self.has(file):
            return
        blob, entry, content = self.blob(file), self.snapshot / file.path, _content(file)
        with disk.explained(blob):
            entry.parent.mkdir(parents=True, exist_ok=True)
            before = fingerprint(blob)
            # Checking takes no lock and writes nothing there, so a full cache may be read-only.
            if not (self.vouches_for(file, blob) or content.is_in(blob, watch)):
                blob = self.folder / "blobs" / file.etag
                with disk.claim(blob, watch) as handle:
                    # Whoever held the claim before us may have brought it.
                    if fingerprint(blob) == before or not content.is_in(blob, watch):
                        entry.unlink(missing_ok=True)
                        blob.unlink(missing_ok=True)
                        partial = Partial(handle, content, watch)
                        fill(partial)
                        partial.publish(blob)
            self.admit(file, blob)

    def _save_listing(self, may_ask: bool, watch: Watch) -> None:
        """The listing only saves later requests, so being without it fails nothing."""
        if listing.load(self.listing_path):
            return
        with suppress(Refused, OSError):
            if listed := self._listed or (self._api.listing(watch.wait) if may_ask else None):
                self.keep_listing(listed, watch)


def _content(file: HubFile) -> Content:
    return Content(file.etag, file.size)
