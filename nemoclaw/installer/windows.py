"""Hands a file to a program, which under WSL may be one of Windows."""

from contextlib import suppress
from pathlib import Path

from nemoclaw.errors import Failed
from nemoclaw.installer.folders import make_private
from nemoclaw.readiness.host import Host
from nemoclaw.readiness.programs import ask


def on_windows(program: str) -> bool:
    return program.endswith(".exe")


def named_for(program: str, file: Path, folder: Path) -> Path:
    """Windows cannot follow the hub cache's links, and a blob has no suffix: a hard link gives it one."""
    if on_windows(program):
        link = folder / f"model{file.suffix}"
        make_private(folder)
        link.unlink(missing_ok=True)
        with suppress(OSError):  # across filesystems, the blob's own name has to do
            link.hardlink_to(file.resolve())
            return link
    return file


def path_for(program: str, file: Path) -> str:
    if not on_windows(program):
        return str(file)
    try:
        # Windows cannot follow a Linux link.
        said = ask(Host(), ["wslpath", "-w", str(file.resolve())], seconds=10)
        if said.status:
            raise ValueError(said.complaint)
    except ValueError as error:
        raise Failed(
            "wslpath_failed",
            f"{file} cannot be named to Windows: wslpath {error}.",
            "Check that `wslpath -w /` works in this shell.",
        ) from error
    return said.output.decode(errors="surrogateescape").rstrip("\n")
