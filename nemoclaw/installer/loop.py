"""The one loop: makes steps true side by side in dependency order, and swaps one plan for another."""

import queue
import threading
import time
from collections.abc import Iterable, Sequence
from graphlib import TopologicalSorter

from nemoclaw.errors import Interrupted, NemoclawError
from nemoclaw.installer import ledger
from nemoclaw.installer.events import Event
from nemoclaw.installer.folders import disk_errors
from nemoclaw.installer.node import LocalNode, Node
from nemoclaw.installer.parallel import side_by_side
from nemoclaw.installer.steps.step import Progress, Step
from nemoclaw.installer.steps.step import Run as Run

_WIND_DOWN_SECONDS = 3


def converge(steps: Sequence[Step], run: Run) -> None:
    """Ends at the first failure, and cancels what is still running. Steps outside `steps` count as true."""
    graph = TopologicalSorter({step: [other for other in step.after if other in steps] for step in steps})
    graph.prepare()
    ended: queue.SimpleQueue[tuple[Step, BaseException | None]] = queue.SimpleQueue()
    cancel = threading.Event()
    threads: list[threading.Thread] = []

    def work(step: Step) -> None:
        try:
            _make_true(step, run, cancel)
            ended.put((step, None))
        except BaseException as error:
            if not isinstance(error, Interrupted):
                run.emit(Event("failed", step.id, step.title))
            ended.put((step, error))

    try:
        while graph.is_active():
            for step in graph.get_ready():
                threads.append(threading.Thread(target=work, args=(step,), daemon=True))
                threads[-1].start()
            step, error = ended.get()
            if error:
                raise error
            graph.done(step)
    finally:
        cancel.set()
        deadline = time.monotonic() + _WIND_DOWN_SECONDS
        for thread in threads:
            if thread.is_alive():
                thread.join(max(0, deadline - time.monotonic()))


def _make_true(step: Step, run: Run, cancel: threading.Event) -> None:
    began = time.monotonic()
    with disk_errors():
        ledger.enter(step.context.home, step.claims())
        if step.done():
            run.emit(Event("already", step.id, step.title))
            return
        progress = Progress(step, run, cancel)
        progress.sleep()
        run.emit(Event("started", step.id, step.title))
        step.apply(progress)
    run.emit(Event("done", step.id, step.title, seconds=round(time.monotonic() - began, 3)))


def beside(steps: Sequence[Step], running: Iterable[Step]) -> list[Step]:
    """Those of `steps` that can be made true while another plan is still serving."""
    shared = [step.identity for step in running]
    free: list[Step] = []
    for step in steps:
        if (not step.occupies or step.identity in shared) and all(other in free for other in step.after):
            free.append(step)
    return free


def release(steps: Sequence[Step], keeping: Iterable[Step] = ()) -> dict[str, NemoclawError]:
    """Lets go of what `steps` occupy, last first, except what `keeping` has in common with them.

    A peer that is away holds up no other node. Why is returned, by node; its claims remember what is left.
    """
    kept = [step.identity for step in keeping]
    going = [step for step in reversed(steps) if step.occupies and step.identity not in kept]
    left: dict[str, NemoclawError] = {}

    def clear(node: Node) -> None:
        try:
            for step in (step for step in going if step.node is node):
                step.undo()
        except NemoclawError as error:
            if node.id == LocalNode.id:
                raise
            left[node.id] = error

    side_by_side(clear, dict.fromkeys(step.node for step in going))
    return left
