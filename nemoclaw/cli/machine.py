"""A machine in one line."""

from nemoclaw.readiness.gpus import Gpu
from nemoclaw.readiness.report import Report
from nemoclaw.units import size


def headline(report: Report, gpu: Gpu | None) -> str:
    memory = report.value("host.memory.available_bytes")
    parts = [str(report.value("host.platform.name") or report.value("host.os.platform") or "Unknown system")]
    if gpu:
        free = f", {size(gpu.memory_available)} free" if gpu.memory_available is not None else ""
        parts.append(f"{gpu.name or 'GPU'}{free}")
    elif isinstance(memory, int):
        parts.append(f"no GPU, {size(memory)} of memory free")
    for word, entity in (("Docker", "host.docker.version"), ("driver", "host.gpu.driver_version")):
        if version := report.value(entity):
            parts.append(f"{word} {version}")
    return " · ".join(parts)
