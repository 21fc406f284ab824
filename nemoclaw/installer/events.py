"""What the installer tells while it works; the command line decides how that looks."""

from collections.abc import Callable
from typing import Literal

from nemoclaw.records import Record


class Event(Record, frozen=True):
    event: Literal["started", "progress", "phase", "done", "already", "failed", "notice"]
    step: str | None = None
    title: str | None = None
    message: str | None = None
    bytes: int | None = None
    total_bytes: int | None = None
    seconds: float | None = None


Emit = Callable[[Event], None]
"""Called from any thread."""
