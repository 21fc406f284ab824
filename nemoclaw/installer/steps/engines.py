"""The steps that put an engine's program into a folder of ours: from an archive, or from conda-forge."""

import fcntl
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nemoclaw.errors import Failed
from nemoclaw.installer import stock
from nemoclaw.installer.claims import Claim, Folder
from nemoclaw.installer.downloads import disk, transfer
from nemoclaw.installer.processes import Slot, log_tail
from nemoclaw.installer.steps.step import Context, Needs, Progress, Space, Step
from nemoclaw.serving.plan import Archive, CondaPackage, LocalArchive
from nemoclaw.serving.specs import CondaFile, ReleaseFile

_ARCHIVE_GROWTH = 4  # the archive, and up to three times as much unpacked (2.4 for Ollama on arm64)
_CONDA_GROWTH = 10  # the packages, unpacked with the channel's index: 185 MB for 24 MB
_CONDA_SETTINGS = (".condarc", ".mambarc", ".netrc", ".config")


class InstallEngine(Step):
    def __init__(self, context: Context, node: str, artifact: Archive | CondaPackage | LocalArchive) -> None:
        super().__init__(context, node, "engine", f"Install {artifact.title}")
        self.folder = Path(artifact.folder)
        self.scratch = self.folder.with_name(f"{self.folder.name}.fetching")
        self._complete = self.folder / ".nemoclaw-complete"

    def check(self) -> None:
        disk.require_writable(self.folder)

    def claims(self) -> Iterator[Claim]:
        return (Folder(f"{self.folder}{suffix}") for suffix in ("", ".fetching", ".unpacking"))

    def done(self) -> bool:
        return self._complete.exists()

    def apply(self, progress: Progress) -> None:
        with self._alone(progress):
            if not self.done():
                self.scratch.mkdir(exist_ok=True)
                self.install(progress)
                self._complete.touch()
            shutil.rmtree(self.scratch, ignore_errors=True)

    def install(self, progress: Progress) -> None:
        raise NotImplementedError

    @contextmanager
    def _alone(self, progress: Progress) -> Iterator[None]:
        """Deployments of different names share their engines."""
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(self.folder.parent, os.O_RDONLY)
        try:
            while not _locked(descriptor):
                progress.phase("waiting for another install")
                progress.sleep(0.1)
            yield
        finally:
            os.close(descriptor)


def _locked(descriptor: int) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


class InstallArchive(InstallEngine):
    def __init__(self, context: Context, node: str, archive: Archive) -> None:
        super().__init__(context, node, archive)
        self.sizes = {file: file.size for file in archive.files}

    def path(self, file: ReleaseFile) -> Path:
        return stock.find(file.sha256) or self.scratch / file.url.rpartition("/")[2]

    def check(self) -> None:
        super().check()
        for file in self.sizes:
            if not self.path(file).exists():
                offered = transfer.remote_size(file.url)
                self.sizes[file] = file.size or offered

    def needs(self) -> Needs:
        missing = sum(transfer.remaining(self.path(file), size) for file, size in self.sizes.items())
        unpacked = sum(size or 0 for size in self.sizes.values()) * (_ARCHIVE_GROWTH - 1)
        known = all(size or self.path(file).exists() for file, size in self.sizes.items())
        return Needs(
            downloads={"engine": missing if known else None},
            space=(Space(str(self.folder), missing + unpacked),),
        )

    def install(self, progress: Progress) -> None:
        total = sum(size or 0 for size in self.sizes.values()) if all(self.sizes.values()) else None
        fetched = 0
        for file in self.sizes:
            transfer.fetch(file.url, self.path(file), file.sha256, file.size, progress.watch(total, fetched))
            fetched += self.path(file).stat().st_size
        from nemoclaw.installer.downloads.archives import unpack

        progress.phase("unpacking")
        unpack([self.path(file) for file in self.sizes], self.folder, progress.watch(fetched))


class InstallConda(InstallEngine):
    def __init__(self, context: Context, node: str, package: CondaPackage) -> None:
        super().__init__(context, node, package)
        self.package = package
        self._size = sum(file.size for file in package.files)

    def needs(self) -> Needs:
        space = (Space(str(self.folder), self._size * _CONDA_GROWTH),)
        if self._imported():
            return Needs(space=space)
        return Needs(downloads={"engine": self._size}, space=space, fetcher=Path(self._tool).name)

    def install(self, progress: Progress) -> None:
        if imported := self._imported():
            from nemoclaw.installer.downloads import archives

            archives.unpack(list(map(self._payload, imported)), self.folder, progress.watch(self._size))
            return
        slot = Slot(self.context.home, "conda")
        slot.stop()  # one that outlived a killed run
        # A prefix cannot be moved once it is made, and a half-made one cannot be finished.
        shutil.rmtree(self.folder, ignore_errors=True)
        slot.start(
            conda_command(self._tool, self.folder, self.package.files), conda_environment(self.scratch)
        )
        try:
            while (code := slot.exit_code()) is None:
                progress.sleep(0.01)
        finally:
            slot.stop()
        if fault := (log_tail(slot.log, 500).strip() or f"exit code {code}") if code else self._unpinned():
            shutil.rmtree(self.scratch)  # a package that a kill left half unpacked would fail every retry
            raise Failed(
                "engine_install_failed",
                f"{self.package.files[0].spec} could not be installed: {fault}",
                "Check that conda-forge can be reached, then run `nemoclaw resume`.",
            )

    @property
    def _tool(self) -> str:
        return self.package.tool or "micromamba"

    def _imported(self) -> list[Path]:
        found = [path for file in self.package.files if (path := stock.find(file.sha256))]
        return found if len(found) == len(self.package.files) else []

    def _payload(self, package: Path) -> Path:
        from zipfile import ZipFile

        with ZipFile(package) as outer:
            return Path(outer.extract(f"pkg-{package.stem}.tar.zst", self.scratch))

    def _unpinned(self) -> str | None:
        """Conda holds each download to the hash that it records, but takes that from the channel."""
        records = (json.loads(path.read_bytes()) for path in self.folder.glob("conda-meta/*.json"))
        found = {record.get("sha256") for record in records}
        others = [file.file for file in self.package.files if file.sha256 not in found]
        return f"the channel's {', '.join(others)} does not have the pinned hash." if others else None


def conda_command(tool: str, prefix: Path, files: Iterable[CondaFile]) -> list[str]:
    options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
    return [tool, "create", *options, "--prefix", str(prefix), *(file.spec for file in files)]


def conda_environment(scratch: Path) -> dict[str, str]:
    """The user's mirrors and proxies apply, but the package cache and environment list go to scratch."""
    for name in _CONDA_SETTINGS:
        with suppress(FileExistsError):
            if (Path.home() / name).exists():
                (scratch / name).symlink_to(Path.home() / name)
    ours = dict.fromkeys(("HOME", "MAMBA_ROOT_PREFIX", "XDG_CACHE_HOME"), str(scratch))
    return {**os.environ, **ours, "CONDA_PKGS_DIRS": str(scratch / "pkgs")}
