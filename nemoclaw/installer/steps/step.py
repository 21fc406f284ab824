"""A step observes, then acts: it can say whether it is true, make itself true, and undo what it made."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from nemoclaw.errors import Failed, Interrupted
from nemoclaw.installer.claims import Claim
from nemoclaw.installer.downloads.watch import RateLimit, Watch
from nemoclaw.installer.events import Emit, Event
from nemoclaw.installer.folders import Home
from nemoclaw.installer.node import Node
from nemoclaw.serving.plan import LOOPBACK, Plan

if TYPE_CHECKING:
    from nemoclaw.readiness.report import Report


class Context(Struct, frozen=True):
    """What the steps of one plan work with."""

    plan: Plan
    home: Home
    nodes: Mapping[str, Node]
    pins: Mapping[str, tuple[str, ...]] = {}
    reports: Mapping[str, "Report"] = {}  # by node; there for `needs` and `holding`, and stale by `apply`
    boot_unit: bool = False  # whether the user has agreed to one

    def key_file(self, handle: str) -> Path:
        """The user's key has one place, whether the engine or the guard checks it."""
        return self.home.run / ("key" if handle == self.plan.endpoint.key else handle)

    def key(self, handle: str | None) -> str | None:
        try:
            return self.key_file(handle).read_text().strip() if handle else None
        except FileNotFoundError as error:
            raise Failed(
                "key_missing", f"{error.filename} is gone.", "`nemoclaw start` makes a new key."
            ) from error


class Space(Struct, frozen=True):
    path: str | None  # None where the place is not known
    bytes: int


class Needs(Struct, frozen=True, kw_only=True):
    """What a step that is not yet true will take."""

    downloads: Mapping[str, int | None] = {}  # bytes by a word such as "weights"; None if not known
    space: tuple[Space, ...] = ()
    ports: tuple[int, ...] = ()
    host_ports: tuple[int, ...] = ()  # fixed, and bound on any address
    address: str = LOOPBACK  # of those ports
    gpu_bytes: int = 0
    pins: Mapping[str, tuple[str, ...]] = {}
    notices: tuple[str, ...] = ()
    fetcher: str | None = None  # the program that downloads for it, and that no rate limit of ours reaches

    @property
    def internet(self) -> bool:
        return bool(self.fetcher) or any(count != 0 for count in self.downloads.values())


class Holding(Struct, frozen=True):
    """What a step that is true keeps from others."""

    ports: tuple[int, ...] = ()
    gpu_bytes: int = 0
    system_bytes: int = 0


class Run(Struct, frozen=True):
    emit: Emit
    limit: RateLimit | None = None
    offline: bool = False


class Progress:
    """A running step's line to the user, and to whoever may cancel it."""

    def __init__(self, step: "Step", run: Run, cancel: threading.Event) -> None:
        self._step, self._run, self._emit, self._cancel = step, run, run.emit, cancel
        self._phase = ""

    def advance(self, count: int, total: int | None) -> None:
        self._emit(Event("progress", self._step.id, self._step.title, bytes=count, total_bytes=total))

    def phase(self, words: str) -> None:
        if words != self._phase:
            self._phase = words
            self._emit(Event("phase", self._step.id, self._step.title, words))

    def sleep(self, seconds: float = 0) -> None:
        if self._cancel.wait(seconds):
            raise Interrupted

    def watch(self, total: int | None, before: int = 0) -> Watch:
        return Watch(
            lambda count: self.advance(before + count, total),
            self._cancel,
            self._run.limit,
            offline=self._run.offline,
        )


class Step(ABC):
    occupies = False
    """Whether it holds a port, memory or a name that the plan being replaced may be holding."""

    def __init__(
        self, context: Context, node: str, name: str, title: str, after: Iterable["Step"] = ()
    ) -> None:
        several = len(context.plan.nodes) > 1
        self.context = context
        self.node = context.nodes[node]
        self.id = f"{node}/{name}" if several else name
        self.title = f"{title} on {node}" if several else title
        self.after = tuple(after)

    @property
    def identity(self) -> object:
        """Equal for two plans' steps that make the same thing true."""
        return self.context.plan.unguarded.digest, self.id

    def check(self) -> None:
        """Asks the outside world whether the step can work, and raises if not. Changes nothing."""
        return

    def needs(self) -> Needs:
        """Uses no internet, but may use what `check` learned."""
        return Needs()

    def holding(self) -> Holding:
        return Holding()

    def claims(self) -> Iterable[Claim]:
        """What it makes that outlives the process."""
        return ()

    @abstractmethod
    def done(self) -> bool: ...

    @abstractmethod
    def apply(self, progress: Progress) -> None: ...

    def settle(self) -> None:
        """Runs once the whole plan is verified."""
        return

    def undo(self) -> None:
        """Lets go of what it occupies. Downloads stay: they are claims."""
        return


class ServiceStep(Step):
    """Keeps a process or a container running."""

    occupies = True

    @abstractmethod
    def death(self) -> Failed | None:
        """Why it is not running, with the first real error in its log; None while it runs."""

    @abstractmethod
    def log(self, lines: int, follow: bool) -> Iterator[str]: ...

    def phase(self) -> str | None:
        """What the engine is busy with while it starts."""
        return None
