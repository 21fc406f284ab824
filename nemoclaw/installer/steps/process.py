"""The step that keeps a detached process running."""

import re
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from nemoclaw.errors import Failed
from nemoclaw.installer.claims import Claim, Folder
from nemoclaw.installer.downloads import disk
from nemoclaw.installer.folders import make_private
from nemoclaw.installer.ports import require_free
from nemoclaw.installer.processes import Slot, inherited_environment, log_tail
from nemoclaw.installer.steps.step import Context, Holding, Needs, Progress, ServiceStep, Step
from nemoclaw.records import digest_of
from nemoclaw.serving.plan import Process

_ERROR = r"(?im)^.*\b(error|fatal|panic)\b.*$"


class RunProcess(ServiceStep):
    def __init__(self, context: Context, node: str, process: Process, after: Iterable[Step] = ()) -> None:
        super().__init__(context, node, process.name, f"Start {process.name}", after)
        self.process = process
        self.slot = Slot(context.home, process.name)

    @property
    def identity(self) -> str:
        return digest_of(self.process)

    def check(self) -> None:
        if self.process.folder:
            disk.require_writable(Path(self.process.folder))

    def needs(self) -> Needs:
        return Needs(ports=(self.process.port,), address=self.process.address)

    def holding(self) -> Holding:
        return Holding(ports=(self.process.port,) if self.done() else ())

    def claims(self) -> list[Claim]:
        return [Folder(self.process.folder)] if self.process.folder else []

    def done(self) -> bool:
        receipt = self.slot.running()
        return receipt is not None and receipt.spec == self.identity

    def apply(self, progress: Progress) -> None:
        self.slot.stop()
        require_free(self.node, self.process.port, Failed, self.process.address)
        if self.process.folder:
            make_private(Path(self.process.folder))
        self.slot.start(self.command(), self.environment(), self.identity)

    def command(self) -> Sequence[str]:
        """The plan's arguments, with whatever only earlier steps could find out."""
        return self.process.argv

    def environment(self) -> dict[str, str]:
        return inherited_environment() | self.process.environment

    def undo(self) -> None:
        if self.done() or not self.slot.running():
            self.slot.stop(search=True)

    def death(self) -> Failed | None:
        if self.done():
            return None
        code = self.slot.exit_code(patience=2)  # a dying process stops looking alive before it has a status
        how = "is not running" if code is None else f"ended with status {code}"
        # A process that served for days has logged many errors that it survived.
        tail = log_tail(self.slot.log).strip() if code is not None else ""
        first = re.search(_ERROR, tail)
        cause = (first[0] if first else tail.rpartition("\n")[2])[:500]
        return Failed(
            "engine_died",
            f"{self.process.name} {how}" + (f": {cause}" if cause else "."),
            "See `nemoclaw logs`.",
        )

    def log(self, lines: int, follow: bool) -> Iterator[str]:
        if not self.slot.log.exists():
            return
        with self.slot.log.open(errors="replace") as file:
            file.seek(0, 2)
            yield from log_tail(self.slot.log, lines << 12).splitlines()[-lines:]
            while follow:
                if line := file.readline():
                    yield line.rstrip("\n")
                elif self.done():
                    time.sleep(0.1)
                else:
                    return
