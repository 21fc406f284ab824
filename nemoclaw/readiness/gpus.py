"""Each GPU of a node, as a report's per-device observations hold it."""

from dataclasses import dataclass

from nemoclaw.readiness.report import Report, Scalar, State

MAX_DEVICES = 20  # nine observations each, and a report holds 256
PREFIX = "host.gpu.device."


@dataclass(frozen=True)
class Gpu:
    index: int
    uuid: str | None = None
    name: str | None = None
    vendor: str = "nvidia"
    memory_total: int | None = None
    memory_available: int | None = None
    unified: bool | None = None
    compute_capability: int | None = None  # major * 10 + minor
    usable: bool = True  # false when faulty or partitioned
    holders: str = ""  # who holds its memory, for people


def device_observations(gpu: Gpu) -> dict[str, Scalar]:
    fields = {
        "vendor": gpu.vendor,
        "uuid": gpu.uuid,
        "name": gpu.name,
        "memory_total_bytes": gpu.memory_total,
        "memory_available_bytes": gpu.memory_available,
        "unified_memory": gpu.unified,
        "compute_capability": gpu.compute_capability,
        "usable": gpu.usable,
        **({"holders": gpu.holders} if gpu.holders else {}),
    }
    return {f"{PREFIX}{gpu.index}.{field}": value for field, value in fields.items()}


def gpus(report: Report) -> tuple[Gpu, ...]:
    listed = [index for index in range(MAX_DEVICES) if report.value(f"{PREFIX}{index}.vendor")]
    return tuple(_listed(report, index) for index in listed) or _derived(report)


def _listed(report: Report, index: int) -> Gpu:
    at = f"{PREFIX}{index}."
    return Gpu(
        index=index,
        uuid=_text(report, at + "uuid"),
        name=_text(report, at + "name"),
        vendor=str(report.value(at + "vendor")),
        memory_total=_number(report, at + "memory_total_bytes"),
        memory_available=_number(report, at + "memory_available_bytes"),
        unified=_flag(report, at + "unified_memory"),
        compute_capability=_number(report, at + "compute_capability"),
        usable=report.value(at + "usable") is True,
        holders=_text(report, at + "holders") or "",
    )


def _derived(report: Report) -> tuple[Gpu, ...]:
    """Other producers give a count, the smallest device and sums, which say little about several GPUs."""
    count = min(_number(report, "host.gpu.count") or 0, MAX_DEVICES)
    total = _number(report, "host.gpu.memory_per_device_bytes")
    available = None
    if count == 1:
        total = total or _number(report, "host.gpu.memory_total_bytes")
        available = _number(report, "host.gpu.memory_available_bytes")
    unified = _flag(report, "host.gpu.unified_memory")
    return tuple(
        Gpu(index, memory_total=total, memory_available=available, unified=unified) for index in range(count)
    )


def _text(report: Report, id: str) -> str | None:
    value = report.value(id)
    return value if isinstance(value, str) else None


def _number(report: Report, id: str) -> int | None:
    value = report.value(id)
    return int(value) if isinstance(value, int | float) and not isinstance(value, bool) else None


def _flag(report: Report, id: str) -> bool | None:
    state = next((each.state for each in report.observations if each.id == id), State.UNKNOWN)
    return None if state is State.UNKNOWN else state is State.PRESENT
