"""Asks an installed program a question: with no GPU in its sight, and a limit on time and output."""

import os
import select
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from nemoclaw.readiness.host import Host

_PASSED = ("PATH", "HOME", "LD_LIBRARY_PATH", "WSL_INTEROP")
# Some engines open every GPU just to print their version. WSLENV carries the variable to a Windows program.
_NO_GPU = {"CUDA_VISIBLE_DEVICES": "-1", "WSLENV": "CUDA_VISIBLE_DEVICES"}


class Said(NamedTuple):
    status: int
    output: bytes
    errors: bytes

    @property
    def complaint(self) -> str:
        last = (self.errors or self.output).strip().rpartition(b"\n")[2][:200].decode(errors="replace")
        return f"ended with status {self.status}" + (f" ({last})" if last else "")


def ask(host: Host, argv: Sequence[str], seconds: float, max_bytes: int = 1 << 20) -> Said:
    """Raises ValueError with words that follow the program's name. Leaves no process behind."""
    import signal
    import subprocess

    environment = {name: host.environment[name] for name in _PASSED if name in host.environment} | _NO_GPU
    deadline = time.monotonic() + seconds
    try:
        child = subprocess.Popen(
            argv,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=environment,
            start_new_session=True,
        )
    except OSError as error:
        raise ValueError(f"cannot be run ({error.strerror})") from error
    with child:
        try:
            pipes = [pipe.fileno() for pipe in (child.stdout, child.stderr) if pipe]
            output, errors = _drain(pipes, deadline, max_bytes)
            return Said(child.wait(deadline - time.monotonic()), output, errors)
        except (TimeoutError, subprocess.TimeoutExpired) as error:
            raise ValueError(f"gave no answer in {seconds:g} s") from error
        finally:
            with suppress(OSError):
                os.killpg(child.pid, signal.SIGKILL)


def _drain(pipes: list[int], deadline: float, max_bytes: int) -> list[bytes]:
    heard = {pipe: bytearray() for pipe in pipes}
    while pipes:
        if (left := deadline - time.monotonic()) <= 0:
            raise TimeoutError
        for pipe in select.select(pipes, [], [], left)[0]:
            heard[pipe] += (chunk := os.read(pipe, 65536))
            if not chunk:
                pipes.remove(pipe)
        if sum(map(len, heard.values())) > max_bytes:
            raise ValueError(f"printed more than {max_bytes:,} bytes")
    return [bytes(each) for each in heard.values()]
