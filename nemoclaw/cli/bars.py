"""Live progress on a terminal, with bytes, rate and time left."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console, RenderableType
from rich.progress import Progress, ProgressColumn, SpinnerColumn, Task, TaskID
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from nemoclaw.cli.screen import plain
from nemoclaw.installer.events import Emit, Event
from nemoclaw.installer.parallel import Call
from nemoclaw.units import size

_FRAME_SECONDS = 0.125


class _StepColumn(ProgressColumn):
    """The title, and under it the bar, so that both fit in 80 columns."""

    def render(self, task: Task) -> RenderableType:
        lines = Table.grid()
        phase = f": {task.fields['phase']}" if task.fields.get("phase") else ""
        lines.add_row(Text.assemble(task.description + phase, (f"  {task.elapsed or 0:.0f} s", "dim")))
        if task.completed:
            transfer = Table.grid(padding=(0, 1))
            transfer.add_row(ProgressBar(task.total, task.completed, width=26), Text(_figures(task), "dim"))
            lines.add_row(transfer)
        return lines


def _figures(task: Task) -> str:
    parts = [size(task.completed) + (f" of {size(task.total)}" if task.total else "")]
    if task.speed and not task.finished:
        parts.append(f"{size(task.speed)}/s")
    if task.time_remaining:
        parts.append(f"{timedelta(seconds=task.time_remaining)} left")
    return " · ".join(parts)


@contextmanager
def bars() -> Iterator[Emit]:
    tasks: dict[str | None, TaskID] = {}
    console = Console(highlight=False)
    progress = Progress(SpinnerColumn(), _StepColumn(), console=console, transient=True, auto_refresh=False)
    # rich's own refresh thread races with a print while the height changes, and erases a line above.
    drawing, ended = threading.Lock(), threading.Event()

    def draw(event: Event) -> None:
        title = plain(event.title or "")
        if event.event == "started":
            tasks[event.step] = progress.add_task(title, total=None)
        elif event.event == "progress":
            task = tasks[event.step]
            if not next(it for it in progress.tasks if it.id == task).completed:
                # What was on disk before did not arrive just now, so it must not count as speed.
                progress.reset(task, total=event.total_bytes, completed=event.bytes or 0)
            progress.update(task, total=event.total_bytes, completed=event.bytes)
        elif event.event == "phase":
            progress.update(tasks[event.step], phase=plain(event.message or ""))
        elif event.event == "notice":
            console.print(Text(plain(event.message or ""), "yellow"))
        elif event.step in tasks:
            progress.remove_task(tasks.pop(event.step))
            mark = ("✓ ", "green") if event.event == "done" else ("✗ ", "red")
            took = f"  {event.seconds:.1f} s" if event.seconds is not None else ""
            console.print(Text.assemble(mark, title, (took, "dim")))

    def emit(event: Event) -> None:
        with drawing:
            draw(event)

    def tick() -> None:
        while not ended.wait(_FRAME_SECONDS):
            with drawing:
                progress.refresh()

    with progress:
        ticker = Call(tick)
        try:
            yield emit
        finally:
            ended.set()
            ticker.ended()
