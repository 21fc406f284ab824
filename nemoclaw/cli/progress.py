"""Draws the installer's events: as bars on a terminal, as plain lines elsewhere, or as JSON lines."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from nemoclaw.cli import screen
from nemoclaw.cli.session import Session, naming
from nemoclaw.installer.events import Emit, Event
from nemoclaw.records import to_json
from nemoclaw.units import size


@contextmanager
def drawing(session: Session) -> Iterator[Emit]:
    def named(event: Event) -> Event:
        return replace(event, message=event.message and naming(event.message, session.name))

    with _renderer(session.json) as draw:
        yield lambda event: draw(named(event))


@contextmanager
def _renderer(json: bool) -> Iterator[Emit]:
    if json:
        yield _paced(lambda event: screen.print_json(to_json(event)), seconds=0.5)
    elif sys.stdout.isatty():
        from nemoclaw.cli.bars import bars

        with bars() as draw:
            yield _paced(draw, seconds=0.05)
    else:
        yield _paced(_line, seconds=5)


def _paced(draw: Emit, seconds: float) -> Emit:
    """One event at a time, and each step's progress no oftener than can be read."""
    lock = threading.Lock()
    last: dict[str | None, tuple[float, int | None]] = {}

    def emit(event: Event) -> None:
        with lock:
            if event.event == "progress":
                due, count = last.get(event.step, (0, None))
                if time.monotonic() < due or event.bytes == count:
                    return
                last[event.step] = time.monotonic() + seconds, event.bytes
            draw(event)

    return emit


def _line(event: Event) -> None:
    total = f" of {size(event.total_bytes)}" if event.total_bytes else ""
    words = {
        "started": f"{event.title}...",
        "progress": event.bytes and f"{event.title}: {size(event.bytes)}{total}",
        "phase": f"{event.title}: {event.message}",
        "done": f"{event.title}: done in {event.seconds or 0:.1f} s",
        "failed": f"{event.title}: failed",
        "notice": event.message,
    }.get(event.event)
    if words:
        screen.say(words)
