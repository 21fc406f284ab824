"""Runs the probes side by side, each under a deadline, and makes one report of what they found."""

import threading
import time
from collections.abc import Callable
from dataclasses import asdict
from datetime import datetime, timezone
from typing import Generic, TypeVar

from nemoclaw.readiness import nvml
from nemoclaw.readiness.accelerators import describe_gpus
from nemoclaw.readiness.docker import Docker, describe_docker, read_docker
from nemoclaw.readiness.draft import Draft
from nemoclaw.readiness.host import Host
from nemoclaw.readiness.identity import read_identity
from nemoclaw.readiness.memory import Memory, read_memory
from nemoclaw.readiness.ninfer import describe_ninfer, read_ninfer
from nemoclaw.readiness.ollama import describe_daemon, describe_programs, read_daemon, read_programs
from nemoclaw.readiness.platforms import describe_platform, describe_system, describe_wsl
from nemoclaw.readiness.report import Provenance, Report, timestamp
from nemoclaw.readiness.toolkit import Toolkit, describe_toolkit, read_toolkit
from nemoclaw.version import REVISION, VERSION

__all__ = ["Host", "current_gpus", "produce_report"]

T = TypeVar("T")

_GRACE_SECONDS = 0.5  # lets a probe that keeps the deadline itself say what timed out


def produce_report(host: Host | None = None) -> Report:
    host = host or Host()
    began = datetime.now(timezone.utc)
    wait_for_nvml = nvml.start_query(host)
    probes = (
        identity := _Probe("platform", read_identity, host),
        memory := _Probe("memory", read_memory, host),
        containers := _Probe("Docker", _read_containers, host),
        programs := _Probe("installed programs", read_programs, host),
        daemon := _Probe("Ollama", read_daemon, host),
        ninfer := _Probe("NInfer", read_ninfer, host),
    )
    answers = wait_for_nvml()
    failures = [failure for probe in probes if (failure := probe.wait())]

    draft = Draft()
    system_memory = memory.result or Memory()
    docker, toolkit = containers.result or (None, None)
    describe_system(draft, host)
    draft.observe("host.memory.total_bytes", system_memory.total)
    draft.observe("host.memory.available_bytes", system_memory.available)
    devices = describe_gpus(draft, host, answers, identity.result, system_memory)
    if identity.result:
        describe_platform(draft, host, identity.result, devices)
    describe_wsl(draft, host, devices, docker)
    if docker:
        describe_docker(draft, host, docker)
    if docker and toolkit and devices is not None:
        has_gpu = any(gpu.vendor == "nvidia" for gpu in devices)
        jetson = identity.result is not None and identity.result.kind == "jetson"
        describe_toolkit(draft, docker, toolkit, has_gpu=has_gpu, jetson=jetson, wsl=host.wsl)
    if programs.result:
        describe_programs(draft, programs.result)
    if daemon.result:
        describe_daemon(draft, daemon.result)
    if ninfer.result:
        describe_ninfer(draft, ninfer.result, devices)
    if failures:
        draft.find("host.probe.inconclusive", failures="; ".join(failures))
    return draft.finish(Provenance(VERSION, REVISION, timestamp(began), datetime.now(timezone.utc)))


def current_gpus() -> list[dict[str, object]]:
    """The fields of each `Gpu` alone, for a last look at free memory before an engine starts."""
    host = Host()
    answers = nvml.start_query(host)()
    return list(
        map(asdict, describe_gpus(Draft(), host, answers, read_identity(host), read_memory(host)) or ())
    )


def _read_containers(host: Host) -> tuple[Docker, Toolkit]:
    docker = read_docker(host)
    return docker, read_toolkit(host, docker)


class _Probe(Generic[T]):
    """A reading on its own thread, which is left behind if it hangs."""

    def __init__(self, name: str, read: Callable[[Host], T], host: Host) -> None:
        self.result: T | None = None
        self._name = name
        self._failure = "timed out"
        self._deadline = time.monotonic() + host.deadline_seconds + _GRACE_SECONDS
        self._thread = threading.Thread(target=self._run, args=(read, host), daemon=True)
        self._thread.start()

    def wait(self) -> str | None:
        """What went wrong, if there is no result."""
        self._thread.join(self._deadline - time.monotonic())
        return f"the {self._name} probe {self._failure}" if self.result is None else None

    def _run(self, read: Callable[[Host], T], host: Host) -> None:
        try:
            self.result = read(host)
        except Exception as error:  # whatever one probe trips over must not lose the others
            self._failure = f"failed ({type(error).__name__}: {error})"
