"""The kernel lock on a deployment, which ends with its process however that ends."""

import fcntl
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nemoclaw.errors import Refused
from nemoclaw.installer.folders import Home, make_private, remove_if_empty

_OFFER = "giving-way"
_HAND_OVER_SECONDS = 20


@contextmanager
def locked(home: Home) -> Iterator[None]:
    # The folder itself is locked, so there is no lock file to be left behind.
    make_private(home.path)
    descriptor = os.open(home.path, os.O_RDONLY)
    try:
        if not (_acquire(descriptor, home.path) or _take_over(descriptor, home)):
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


@contextmanager
def giving_way(home: Home) -> Iterator[None]:
    """For work that nobody asked for: it is interrupted as soon as two commands want the lock."""
    offer, ended = home.run / _OFFER, threading.Event()

    def interrupt_once_taken() -> None:
        while not ended.wait(0.05):
            if not offer.exists():
                signal.pthread_kill(main, signal.SIGTERM)
                return

    main = threading.get_ident()
    make_private(home.run)
    offer.touch()
    threading.Thread(target=interrupt_once_taken, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
        offer.unlink(missing_ok=True)


def _take_over(descriptor: int, home: Home) -> bool:
    try:
        (home.run / _OFFER).unlink()
    except FileNotFoundError:
        return _acquire(descriptor, home.path)  # it may have ended just now
    deadline = time.monotonic() + _HAND_OVER_SECONDS
    while not (acquired := _acquire(descriptor, home.path)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return acquired


def _acquire(descriptor: int, folder: Path) -> bool:
    with suppress(BlockingIOError, FileNotFoundError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # The last holder may have removed the folder that we opened.
        return os.path.samestat(os.fstat(descriptor), folder.stat())
    return False
