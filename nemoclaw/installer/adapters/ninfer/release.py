"""The step that unpacks a release ZIP which the operator brought, once it matches its manifest."""

import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nemoclaw.errors import Refused
from nemoclaw.installer.downloads.client import CHUNK
from nemoclaw.installer.downloads.disk import Content
from nemoclaw.installer.downloads.watch import Watch
from nemoclaw.installer.steps.engines import InstallEngine
from nemoclaw.installer.steps.step import Context, Needs, Progress, Space
from nemoclaw.readiness.ninfer_release import opened
from nemoclaw.serving.plan import LocalArchive


def require_intact(path: Path, sha256: str, watch: Watch | None = None) -> None:
    with _explained(path):
        if not Content(sha256, None).is_in(path, watch or Watch(lambda _: None, threading.Event())):
            raise ValueError(f"does not have the SHA-256 of its release manifest ({sha256})")


class UnpackRelease(InstallEngine):
    def __init__(self, context: Context, node: str, archive: LocalArchive) -> None:
        super().__init__(context, node, archive)
        self.path, self.sha256 = Path(archive.path), archive.sha256

    def check(self) -> None:
        super().check()
        require_intact(self.path, self.sha256)

    def needs(self) -> Needs:
        with _explained(self.path), opened(self.path) as (_, files):
            return Needs(space=(Space(str(self.folder), sum(it.file_size for it in files.values())),))

    def install(self, progress: Progress) -> None:
        require_intact(self.path, self.sha256, progress.watch(None))  # consent may have taken hours
        work = self.scratch / "unpacked"
        shutil.rmtree(work, ignore_errors=True)
        with _explained(self.path), opened(self.path) as (archive, files):
            written, total = 0, sum(entry.file_size for entry in files.values())
            for name, entry in files.items():
                (work / name).parent.mkdir(parents=True, exist_ok=True)
                with archive.open(entry) as packed, (work / name).open("xb") as file:
                    while data := packed.read(CHUNK):
                        progress.sleep()
                        progress.advance(written := written + file.write(data), total)
                # A ZIP made on Windows has no modes, and Windows loads no DLL from WSL that lacks this one.
                (work / name).chmod(0o755)
        shutil.rmtree(self.folder, ignore_errors=True)
        work.rename(self.folder)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    hint = "Download the ZIP and its release manifest again, and give it with --engine-path."
    if not path.is_file():
        raise Refused("archive_invalid", f"{path} is no longer there.", hint)
    try:
        yield
    except ValueError as error:
        raise Refused("archive_invalid", f"{path} {error}.", hint) from error
