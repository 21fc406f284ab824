"""Unpacks release archives into a folder that appears whole or not at all."""

import os
import shutil
import tarfile
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

from nemoclaw.errors import Failed
from nemoclaw.installer.downloads import disk
from nemoclaw.installer.downloads.client import CHUNK
from nemoclaw.installer.downloads.watch import Watch


def unpack(archives: Sequence[Path], destination: Path, watch: Watch) -> None:
    """Later archives go over earlier ones, and the result replaces `destination`.

    Progress counts the bytes of the archives that have been read.
    """
    work = destination.with_name(destination.name + ".unpacking")
    with disk.explained(destination), disk.claim(destination, watch):
        shutil.rmtree(work, ignore_errors=True)  # left by a killed attempt
        try:
            (work / "new").mkdir(parents=True)
            root = (work / "new").resolve()
            done = 0
            for archive in archives:
                _extract(archive, root, done, watch)
                done += disk.size_of(archive)
                watch.progress(done)
            if os.path.lexists(destination):
                destination.rename(work / "old")
            root.rename(destination)
        finally:
            shutil.rmtree(work, ignore_errors=True)


def _extract(archive: Path, root: Path, done: int, watch: Watch) -> None:
    import gzip
    import zlib

    import zstandard

    with archive.open("rb") as raw:

        def tick() -> None:
            watch.wait()
            watch.progress(done + raw.tell())

        try:
            with (
                zstandard.ZstdDecompressor().stream_reader(raw, read_across_frames=True)
                if archive.suffix == ".zst"
                else gzip.GzipFile(fileobj=raw) as stream,
                tarfile.open(fileobj=stream, mode="r|", bufsize=CHUNK // 8) as tar,
            ):
                for member in tar:
                    tick()
                    _place(tar, member, root, tick)
            # Judged last, since a later link can change where an earlier one leads.
            for link in filter(Path.is_symlink, root.rglob("*")):
                if not Path(os.path.realpath(link)).is_relative_to(root):
                    raise tarfile.TarError(f"the link {str(link.relative_to(root))!r} leads outside")
        except (tarfile.TarError, zstandard.ZstdError, gzip.BadGzipFile, zlib.error, EOFError) as error:
            raise Failed(
                "archive_invalid",
                f"{archive.name} cannot be unpacked: {error}.",
                f"Delete {archive} and try again.",
            ) from error


def _place(tar: tarfile.TarFile, member: tarfile.TarInfo, root: Path, tick: Callable[[], None]) -> None:
    """Written out, because tarfile's own filters are missing from early 3.10 and 3.11 releases."""
    path = _inside(root, member.name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_symlink() or path.is_file():
        path.unlink()
    if member.isdir():
        path.mkdir(exist_ok=True)
    elif member.issym():
        target = os.path.normpath(path.parent.relative_to(root) / member.linkname)
        if target.partition("/")[0] in ("", ".."):
            raise tarfile.TarError(f"the link {member.name!r} leads outside")
        path.symlink_to(member.linkname)
    elif member.islnk():
        original = _inside(root, member.linkname)
        if original.is_symlink() or not original.is_file():
            raise tarfile.TarError(f"the link {member.name!r} does not lead to a file")
        os.link(original, path)
    elif member.isreg() and (packed := tar.extractfile(member)):
        with path.open("xb") as file:
            while data := packed.read(CHUNK // 8):
                file.write(data)
                tick()
        path.chmod(member.mode & 0o755 | 0o600)
    else:
        raise tarfile.TarError(f"{member.name!r} is not a file, a folder or a link")


def _inside(root: Path, name: str) -> Path:
    """The place for a member, reached through no link."""
    relative = PurePosixPath(name)
    if relative.is_absolute() or ".." in relative.parts:
        raise tarfile.TarError(f"{name!r} leads outside")
    if any((root / parent).is_symlink() for parent in relative.parents):
        raise tarfile.TarError(f"{name!r} lies behind a link")
    return root / relative
