"""Tells when a run has started nothing and still waits, since the wait may have many minutes to go."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from nemoclaw.installer.events import Event
from nemoclaw.installer.steps.step import Run, Step
from nemoclaw.installer.steps.waiting import AwaitEngine

_SECONDS = 10
_NOTICE = (
    f"The engine was already running, and has not answered in {_SECONDS} s. Unless it is loading or busy, "
    "press Ctrl-C and run `nemoclaw stop`, then `nemoclaw start`."
)


@contextmanager
def telling_of_a_hang(run: Run, steps: Sequence[Step]) -> Iterator[Run]:
    """`steps` are the plan's own, so without the verification, which only waits too."""
    doers = {step.id for step in steps if not isinstance(step, AwaitEngine)}
    timer = threading.Timer(_SECONDS, run.emit, [Event("notice", message=_NOTICE)])

    def emit(event: Event) -> None:
        if event.event == "started" and event.step in doers:
            timer.cancel()
        elif event.event == "started" and timer.ident is None:
            timer.start()
        run.emit(event)

    try:
        yield replace(run, emit=emit)
    finally:
        timer.cancel()
