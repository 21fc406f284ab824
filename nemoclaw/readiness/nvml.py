"""NVML's answers, fetched by a child process because its calls can hang or crash and cannot be cancelled."""

import gc
import json
import os
import select
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from nemoclaw.readiness.gpus import MAX_DEVICES
from nemoclaw.readiness.host import Host

WSL_LIBRARY = "/usr/lib/wsl/lib/libnvidia-ml.so.1"

NO_PERMISSION = 4
DRIVER_NOT_LOADED = 9
LIBRARY_NOT_FOUND = 12
GPU_IS_LOST = 15
RESET_REQUIRED = 16
OPERATING_SYSTEM = 17
VERSION_MISMATCH = 18
UNKNOWN = 999


class Answer(NamedTuple):
    value: Any = None
    error: int = 0
    message: str = ""


# Keyed "count", "driver" and "INDEX.FIELD". A call that hung or crashed has no entry.
Answers = dict[str, Answer]


def start_query(host: Host) -> Callable[[], Answers]:
    """Forks, so call it before starting threads. The result waits for the answers, up to the deadline."""
    if host.platform != "linux":
        return lambda: {"count": Answer(0)}
    import ctypes

    # A Linux driver's copy of the library, which the loader may find first, does not work under WSL.
    name = str(host.path(WSL_LIBRARY)) if host.wsl and host.exists(WSL_LIBRARY) else host.nvml_library
    try:
        library = ctypes.CDLL(name)  # talks to no driver yet; without one there is nothing to fork for
    except OSError as error:
        missing = {"count": Answer(None, LIBRARY_NOT_FOUND, str(error))}
        return lambda: missing
    reader, writer = os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            _child(host, library, writer)
        finally:
            os._exit(0)
    os.close(writer)
    return partial(_collect, pid, reader, time.monotonic() + host.deadline_seconds)


def _collect(pid: int, reader: int, deadline: float) -> Answers:
    received = b""
    pipe = select.poll()
    pipe.register(reader, select.POLLIN)
    try:
        while pipe.poll(max(deadline - time.monotonic(), 0) * 1000) and (chunk := os.read(reader, 65536)):
            received += chunk
    finally:
        os.close(reader)
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
        # A process stuck inside the driver outlives even SIGKILL.
        reaper = threading.Thread(target=_reap, args=(pid,), daemon=True)
        reaper.start()
        reaper.join(0.5)
    return {key: Answer(*answer) for key, *answer in map(json.loads, received.split(b"\n")[:-1])}


def _reap(pid: int) -> None:
    with suppress(ChildProcessError):  # whoever started us may have left SIGCHLD ignored
        os.waitpid(pid, 0)


def _child(host: Host, library: object, writer: int) -> None:
    gc.disable()  # the parent's objects are not ours to finalize
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(int(host.deadline_seconds) + 2)  # ends us even if the parent is killed

    def send(key: str, answer: Answer) -> None:
        os.write(writer, json.dumps([key, *answer]).encode() + b"\n")  # short, so atomic among threads

    import pynvml  # only now: it costs more than all other probes together

    pynvml.nvmlLib = library
    _let_go_of_files(writer)

    def ask(key: str, call: Callable[..., object], *arguments: object) -> Any:
        try:
            answer = Answer(call(*arguments))
        except pynvml.NVMLError as error:
            answer = Answer(None, error.value, str(error))
        except UnicodeDecodeError:  # some WSL drivers fill the name with garbage
            answer = Answer(None, UNKNOWN, "the answer is not text")
        send(key, answer)
        return answer.value

    _ask_everything(pynvml, ask)


def _let_go_of_files(writer: int) -> None:
    """If we hang, we must not hold the parent's locks, or keep a reader of its output waiting."""
    os.closerange(0, writer)
    os.closerange(writer + 1, max(map(int, os.listdir("/proc/self/fd"))) + 1)  # noqa: PTH208
    for _ in range(3):
        os.open(os.devnull, os.O_RDWR)


def _ask_everything(nvml: Any, ask: Callable[..., Any]) -> None:
    """Every call has a thread to itself, so one that hangs holds up no other."""

    def count() -> Any:
        nvml.nvmlInit()
        return nvml.nvmlDeviceGetCount()

    def memory(handle: object) -> tuple[int, int]:
        reading = nvml.nvmlDeviceGetMemoryInfo(handle)
        return reading.total, reading.free

    def processes(handle: object) -> list[tuple[int, int]]:
        running = nvml.nvmlDeviceGetComputeRunningProcesses(handle)
        return sorted(((each.usedGpuMemory or 0, each.pid) for each in running), reverse=True)[:3]

    def of_device(index: int, call: Callable[[object], object]) -> object:
        return call(nvml.nvmlDeviceGetHandleByIndex(index))

    devices = ask("count", count)
    if devices is None:
        return
    fields = {
        "name": nvml.nvmlDeviceGetName,
        "uuid": nvml.nvmlDeviceGetUUID,
        "capability": nvml.nvmlDeviceGetCudaComputeCapability,
        "mig": nvml.nvmlDeviceGetMigMode,
        "memory": memory,
        "processes": processes,
    }
    threads = [threading.Thread(target=ask, args=("driver", nvml.nvmlSystemGetDriverVersion))]
    threads += [
        threading.Thread(target=ask, args=(f"{index}.{field}", of_device, index, call))
        for index in range(min(devices, MAX_DEVICES))
        for field, call in fields.items()
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
