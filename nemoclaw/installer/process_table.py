"""Reads the system's processes: whether one is still the same, who bears our mark, who listens on a port."""

import sys
import time
from contextlib import suppress

import psutil

_GRACE_SECONDS = 10

Mark = tuple[str, str]  # a variable and its value


def start_time(pid: int) -> float:
    # Linux counts from boot, and psutil adds a boot time that moves when the clock is set.
    return psutil.Process(pid).create_time() - (psutil.boot_time() if sys.platform == "linux" else 0)


def still_running(pid: int, started: float, mark: Mark) -> bool:
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        same = _alive(process) and abs(start_time(pid) - started) < 0.005
        return same and _marked(process, mark, unreadable=True)
    return False


def end_marked(mark: Mark) -> None:
    for signal, patience in ((psutil.Process.terminate, _GRACE_SECONDS), (psutil.Process.kill, 5)):
        family = [each for each in psutil.process_iter() if _marked(each, mark)]
        for process in family:
            with suppress(psutil.Error):
                signal(process)
        deadline = time.monotonic() + patience
        while any(map(_alive, family)) and time.monotonic() < deadline:
            time.sleep(0.01)


def listener(port: int) -> psutil.Process | None:
    """The process that listens on a port, if this user may see it."""
    with suppress(psutil.Error):
        for link in psutil.net_connections("tcp"):
            if link.status == psutil.CONN_LISTEN and link.laddr and link.laddr.port == port and link.pid:
                return psutil.Process(link.pid)
    return None


def _alive(process: psutil.Process) -> bool:
    # A dying process is a zombie before its last thread has let go of its sockets.
    with suppress(psutil.Error):
        return process.is_running() and (
            process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
        )
    return False


def _marked(process: psutil.Process, mark: Mark, unreadable: bool = False) -> bool:
    """The environment reads as empty for an instant during exec; `unreadable` is the answer then."""
    with suppress(psutil.Error, OSError):
        environment = process.environ()
        return mark in environment.items() if environment else unreadable
    return False
