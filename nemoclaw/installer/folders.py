"""Where this user's state and downloads live, and the one way that a state file is written."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import Struct

from nemoclaw.errors import Failed, Refused
from nemoclaw.installer.onsite.host import data_root as data_root
from nemoclaw.installer.onsite.host import own_folder


def state_root() -> Path:
    return own_folder("XDG_STATE_HOME", ".local/state")


class Home(Struct, frozen=True):
    """One deployment's folder of state."""

    name: str
    path: Path

    @property
    def state(self) -> Path:
        return self.path / "state.json"

    @property
    def claims(self) -> Path:
        return self.path / "claims.json"

    @property
    def run(self) -> Path:
        """Keys, logs and process receipts: what ends with the deployment."""
        return self.path / "run"

    @property
    def notes(self) -> Path:
        """What steps have proved about downloads, which outlive the deployment."""
        return self.path / "notes"


def home_of(name: str) -> Home:
    name = name.strip().lower()
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,39}", name):
        raise Refused(
            "invalid_input",
            f"{name!r} cannot be a deployment's name.",
            "Use up to 40 letters, digits, - and _, starting with a letter or digit.",
        )
    return Home(name, state_root() / "deployments" / name)


def homes() -> list[Home]:
    return [Home(path.name, path) for path in sorted(state_root().glob("deployments/*")) if path.is_dir()]


def make_private(folder: Path) -> None:
    """Makes the folder and its missing parents for the owner alone."""
    if not folder.is_dir():
        make_private(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


def write_private(path: Path, content: bytes) -> None:
    """After a crash or a power cut the file holds the old content or the new, never a part."""
    draft = path.with_name(f"{path.name}.new")
    with disk_errors():
        make_private(path.parent)
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)


def remove_if_empty(*folders: Path) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


@contextmanager
def disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        place = error.filename or state_root()
        if error.errno in {errno.ENOSPC, errno.EDQUOT}:
            raise Failed(
                "disk_full", f"No room is left for {place}.", "Free some space, then run the command again."
            ) from error
        raise Failed(
            "system_error",
            f"{error.strerror or error}" + (f": {error.filename}." if error.filename else "."),
            "Mend that, then run the command again.",
        ) from error
