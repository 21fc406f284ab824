"""What a caller holds on a running transfer: its progress, its rate, its patience and its end."""

import threading
import time
from collections.abc import Callable

from msgspec import Struct

from nemoclaw.errors import Interrupted

POLL_SECONDS = 0.1


class RateLimit:
    """One cap shared by every transfer that is given it."""

    def __init__(self, bytes_per_second: float) -> None:
        self.bytes_per_second = bytes_per_second
        self._lock = threading.Lock()
        self._paid_until = 0.0

    def delay(self, count: int) -> float:
        """Books `count` bytes and returns the seconds to wait for them."""
        with self._lock:
            now = time.monotonic()
            # A little credit keeps the time spent writing from lowering the rate.
            self._paid_until = max(self._paid_until, now - POLL_SECONDS) + count / self.bytes_per_second
            return max(0.0, self._paid_until - now)


class Patience(Struct, frozen=True):
    """How long a transfer may get nowhere. Any new byte starts the pauses afresh: there is no total limit."""

    silence: float = 30
    pauses: tuple[float, ...] = (0.5, 1, 2, 4, 8, 15, 30, 60)


class Watch(Struct, frozen=True):
    progress: Callable[[int], None]
    """Gets the bytes of the whole job that are on disk so far, from any thread."""
    cancel: threading.Event
    limit: RateLimit | None = None
    patience: Patience = Patience()
    offline: bool = False

    def wait(self, seconds: float = 0) -> None:
        """Raises `Interrupted` as soon as the job is cancelled, now or within `seconds`."""
        if self.cancel.wait(seconds):
            raise Interrupted
