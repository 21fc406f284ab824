"""Detached processes that we can prove are ours, by pid and start time."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
import psutil

from nemoclaw.installer.folders import Home, make_private, write_private
from nemoclaw.records import Record

# Children inherit this, so the runner of a daemon that was killed can still be told from a stranger's.
_MARK = "NEMOCLAW_PROCESS"
# All that an engine may see of our environment: no token, and none of the user's engine settings.
_INHERITED = frozenset(
    {"PATH", "LD_LIBRARY_PATH", "TMPDIR", "LANG", "TZ", "SSL_CERT_FILE", "SSL_CERT_DIR", "WSL_INTEROP"}
    | {"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"}
)
# The program starts only once its receipt is written, so no kill can leave a process without one.
_GATE = ("/bin/sh", "-c", 'read -r go && exec "$@" </dev/null', "nemoclaw")
_GRACE_SECONDS = 10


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
        self.log = home.run / f"{name}.log"
        self._child: subprocess.Popen[bytes] | None = None

    def running(self) -> Receipt | None:
        receipt = self._read()
        with suppress(psutil.Error):
            if receipt and _alive(process := psutil.Process(receipt.pid)):
                same = abs(_start_time(process) - receipt.started) < 0.005
                return receipt if same and _marked(process, str(self._receipt), unreadable=True) else None
        return None

    def start(self, argv: Sequence[str], environment: Mapping[str, str], spec: str = "") -> None:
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
                env={**environment, _MARK: str(self._receipt)},
                start_new_session=True,
            )
        assert child.stdin
        with child.stdin as gate:
            receipt = Receipt(child.pid, _start_time(psutil.Process(child.pid)), spec)
            write_private(self._receipt, msgspec.json.encode(receipt))
            gate.write(b"go\n")

    def exit_code(self) -> int | None:
        """Of a process that this run started; None while it runs."""
        return self._child.poll() if self._child else None

    def stop(self) -> None:
        """Ends the process and all that it left behind."""
        if not self._receipt.exists():
            return
        for signal, patience in ((psutil.Process.terminate, _GRACE_SECONDS), (psutil.Process.kill, 5)):
            family = [each for each in psutil.process_iter() if _marked(each, str(self._receipt))]
            for process in family:
                with suppress(psutil.Error):
                    signal(process)
            deadline = time.monotonic() + patience
            while any(map(_alive, family)) and time.monotonic() < deadline:
                time.sleep(0.01)
        self.exit_code()
        self._receipt.unlink()

    def _read(self) -> Receipt | None:
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode(self._receipt.read_bytes(), type=Receipt)
        return None


def stop_all(home: Home) -> None:
    for receipt in home.run.glob("*.process"):
        Slot(home, receipt.stem).stop()


def listener(port: int) -> psutil.Process | None:
    """The process that listens on a port, if this user may see it."""
    with suppress(psutil.Error):
        for link in psutil.net_connections("tcp"):
            if link.status == psutil.CONN_LISTEN and link.laddr and link.laddr.port == port and link.pid:
                return psutil.Process(link.pid)
    return None


def log_tail(log: Path, size: int = 1 << 16) -> str:
    with suppress(FileNotFoundError), log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - size))
        return file.read(size).decode(errors="replace")
    return ""


def _start_time(process: psutil.Process) -> float:
    # Linux counts from boot, and psutil adds a boot time that moves when the clock is set.
    return process.create_time() - (psutil.boot_time() if sys.platform == "linux" else 0)


def _alive(process: psutil.Process) -> bool:
    # A dying process is a zombie before its last thread has let go of its sockets.
    with suppress(psutil.Error):
        return process.is_running() and (
            process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
        )
    return False


def _marked(process: psutil.Process, mark: str, unreadable: bool = False) -> bool:
    """The environment reads as empty for an instant during exec; `unreadable` is the answer then."""
    with suppress(psutil.Error, OSError):
        environment = process.environ()
        return environment.get(_MARK) == mark if environment else unreadable
    return False
