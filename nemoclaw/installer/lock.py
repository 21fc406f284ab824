"""The kernel lock on a deployment, which ends with its process however that ends."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nemoclaw.errors import Refused
from nemoclaw.installer.folders import Home, make_private, remove_if_empty


@contextmanager
def locked(home: Home) -> Iterator[None]:
    # The folder itself is locked, so there is no lock file to be left behind.
    make_private(home.path)
    descriptor = os.open(home.path, os.O_RDONLY)
    try:
        if not _acquire(descriptor, home.path):
            raise Refused(
                "deployment_busy",
                f"Another nemoclaw command is changing the deployment {home.name}.",
                "Wait for it to end, or stop it with Ctrl-C; `nemoclaw status` works meanwhile.",
            )
        try:
            yield
        finally:
            remove_if_empty(home.path, home.path.parent, home.path.parent.parent)
    finally:
        os.close(descriptor)


def _acquire(descriptor: int, folder: Path) -> bool:
    with suppress(BlockingIOError, FileNotFoundError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # The last holder may have removed the folder that we opened.
        return os.path.samestat(os.fstat(descriptor), folder.stat())
    return False
