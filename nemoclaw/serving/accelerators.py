"""Chooses the one GPU of a node that presets are matched against."""

from collections.abc import Sequence
from dataclasses import replace

from nemoclaw.errors import Refused
from nemoclaw.readiness.gpus import Gpu
from nemoclaw.serving.survey import Held


def credit(gpu: Gpu, held: Held) -> Gpu:
    """The GPU as it would be without this deployment on it."""
    ours = held.gpu_bytes + held.system_bytes if gpu.unified else held.gpu_bytes * (gpu.uuid == held.gpu)
    if not ours or gpu.memory_available is None or gpu.memory_total is None:
        return gpu
    return replace(gpu, memory_available=min(gpu.memory_total, gpu.memory_available + ours))


def choose_gpu(devices: Sequence[Gpu], wanted: str | None, held: Held) -> Gpu | None:
    if wanted is not None:
        return _named(devices, wanted)
    return max(
        (gpu for gpu in devices if gpu.usable),
        key=lambda gpu: (gpu.memory_total or 0, gpu.uuid == held.gpu, gpu.memory_available or 0, -gpu.index),
        default=None,
    )


def _named(devices: Sequence[Gpu], wanted: str) -> Gpu:
    for gpu in devices:
        if wanted.casefold() in {str(gpu.index), (gpu.uuid or "").casefold()}:
            if not gpu.usable:
                raise Refused(
                    "gpu_unusable",
                    f"GPU {gpu.index} ({gpu.name}) is faulty or partitioned.",
                    "See `nemoclaw probe` for the repair, or choose another with --gpu.",
                )
            return gpu
    listed = ", ".join(f"{gpu.index} ({gpu.name})" for gpu in devices) or "none"
    raise Refused(
        "gpu_not_found",
        f"--gpu {wanted} names no GPU here. Found: {listed}.",
        "Give an index or UUID from `nemoclaw probe`, or leave --gpu out.",
    )
