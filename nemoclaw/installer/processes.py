"""Detached processes that we can prove are ours, by pid and start time."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from nemoclaw.installer.folders import Home, make_private, write_private
from nemoclaw.records import MALFORMED, Record

if TYPE_CHECKING:
    import subprocess

# Children inherit this, so the runner of a daemon that was killed can still be told from a stranger's.
_MARK = "NEMOCLAW_PROCESS"
# All that an engine may see of our environment: no token, and none of the user's engine settings.
_INHERITED = frozenset(
    {"PATH", "LD_LIBRARY_PATH", "TMPDIR", "LANG", "TZ", "SSL_CERT_FILE", "SSL_CERT_DIR", "WSL_INTEROP"}
    | {"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"}
)
# The program starts only once its receipt is written, so no kill can leave a process without one.
_GATE = ("/bin/sh", "-c", 'read -r go && exec "$@" </dev/null', "nemoclaw")


class Receipt(Record, frozen=True):
    pid: int
    started: float
    spec: str


def inherited_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.upper() in _INHERITED}


class Slot:
    """The place of one named process in a deployment."""

    def __init__(self, home: Home, name: str) -> None:
        self._receipt = home.run / f"{name}.process"
        self._mark = _MARK, str(self._receipt)
        self.log = home.run / f"{name}.log"
        self._child: subprocess.Popen[bytes] | None = None

    def running(self) -> Receipt | None:
        if (receipt := self._read()) is None:
            return None
        from nemoclaw.installer.process_table import still_running

        return receipt if still_running(receipt.pid, receipt.started, self._mark) else None

    def start(self, argv: Sequence[str], environment: Mapping[str, str], spec: str = "") -> None:
        import subprocess

        from nemoclaw.installer.process_table import start_time

        self.stop()
        make_private(self.log.parent)
        if self.log.exists():
            self.log.replace(self.log.with_suffix(".previous"))
        with os.fdopen(os.open(self.log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "wb") as log:
            child = self._child = subprocess.Popen(
                [*_GATE, *argv],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd="/",
                env=dict([*environment.items(), self._mark]),
                start_new_session=True,
            )
        assert child.stdin
        with child.stdin as gate:
            receipt = Receipt(child.pid, start_time(child.pid), spec)
            write_private(self._receipt, msgspec.json.encode(receipt))
            gate.write(b"go\n")

    def exit_code(self, patience: float = 0) -> int | None:
        """Of a process that this run started; None while it runs."""
        from subprocess import TimeoutExpired

        with suppress(TimeoutExpired):
            return self._child.wait(patience) if self._child else None
        return None

    def stop(self, search: bool = False) -> None:
        """Ends the process and all that it left behind; with `search`, even if its receipt was deleted."""
        if not (search or self._receipt.exists()):
            return
        from nemoclaw.installer.process_table import end_marked

        receipt = self.running()
        end_marked(self._mark, receipt.pid if receipt else None)
        self.exit_code()
        self._receipt.unlink(missing_ok=True)

    def _read(self) -> Receipt | None:
        with suppress(OSError, *MALFORMED):
            return msgspec.json.decode(self._receipt.read_bytes(), type=Receipt)
        return None


def stop_all(home: Home) -> None:
    for receipt in home.run.glob("*.process"):
        Slot(home, receipt.stem).stop()


def log_tail(log: Path, size: int = 1 << 16) -> str:
    with suppress(FileNotFoundError), log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - size))
        return file.read(size).decode(errors="replace")
    return ""
