"""Reads the system's processes: whether one is still the same, who bears our mark, who listens on a port."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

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


def end_marked(mark: Mark, leader: int | None) -> None:
    """`leader` is known to be ours, and so are its descendants, whether or not their marks can be read."""
    known = set()
    with suppress(psutil.Error):
        known = (
            {psutil.Process(leader), *psutil.Process(leader).children(recursive=True)} if leader else set()
        )
    for signal, patience in ((psutil.Process.terminate, _GRACE_SECONDS), (psutil.Process.kill, 5)):
        family = [each for each in psutil.process_iter() if each in known or _marked(each, mark)]
        for process in family:
            with suppress(psutil.Error):
                signal(process)
        deadline = time.monotonic() + patience
        while any(map(_alive, family)) and time.monotonic() < deadline:
            time.sleep(0.01)


def listener(port: int) -> psutil.Process | None:
    """The process that listens on a port, if this user may see it."""
    with suppress(psutil.Error):
        for pid, status, address in _sockets():
            if status == psutil.CONN_LISTEN and address and address.port == port and pid:
                return psutil.Process(pid)
    return None


def _sockets() -> Iterator[tuple[int | None, str, Any]]:
    try:
        yield from ((link.pid, link.status, link.laddr) for link in psutil.net_connections("tcp"))
    except psutil.AccessDenied:  # macOS shows the whole table only to root
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                yield from ((process.pid, link.status, link.laddr) for link in process.net_connections("tcp"))


def _alive(process: psutil.Process) -> bool:
    # A dying process is a zombie before its last thread has let go of its sockets.
    with suppress(psutil.Error):
        return process.is_running() and (
            process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
        )
    return False


def _marked(process: psutil.Process, mark: Mark, unreadable: bool = False) -> bool:
    """`unreadable` is the answer during exec, and for a program of ours that setcap or macOS shields."""
    with suppress(psutil.Error, OSError):
        try:
            environment = process.environ()
        except psutil.AccessDenied:
            return unreadable and process.uids().real == os.getuid()
        return mark in environment.items() if environment else unreadable
    return False
