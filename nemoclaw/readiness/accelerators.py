"""What NVML's answers mean: the driver's health, and each GPU with the memory that it really has."""

import re
from dataclasses import replace
from typing import Any

from nemoclaw.readiness import nvml
from nemoclaw.readiness.draft import Draft, all_of
from nemoclaw.readiness.gpus import MAX_DEVICES, Gpu, device_observations
from nemoclaw.readiness.host import Host
from nemoclaw.readiness.identity import Identity
from nemoclaw.readiness.memory import Memory
from nemoclaw.readiness.report import State
from nemoclaw.units import size

_DRIVER_FINDINGS = {
    nvml.VERSION_MISMATCH: "host.gpu.driver_mismatch",
    nvml.DRIVER_NOT_LOADED: "host.gpu.driver_not_loaded",
    nvml.NO_PERMISSION: "host.gpu.driver_forbidden",
    nvml.OPERATING_SYSTEM: "host.gpu.driver_forbidden",
}
_INTEGRATED_NAMES = {"GB10", "N1X", "THOR", "ORIN", "XAVIER", "JETSON", "TEGRA"}
_INTEGRATED_PLATFORMS = {"spark", "n1x", "jetson"}
_VITAL_FIELDS = ("name", "uuid", "capability", "mig", "memory")
_FULL_SIZE_N1X = 30000 * 2**20


def describe_gpus(
    draft: Draft, host: Host, answers: nvml.Answers, identity: Identity | None, memory: Memory
) -> list[Gpu] | None:
    """Returns the devices, or None when the driver leaves them unknown."""
    kind = identity.kind if identity else None
    devices = _devices(draft, host, answers, identity, memory)
    if devices is None:
        return None
    nvidia = [gpu for gpu in devices if gpu.vendor == "nvidia"]
    draft.capability("host.gpu.driver_healthy", True)
    draft.capability("host.gpu.nvidia_available", nvidia_usable(devices))
    draft.observe("host.gpu.nvidia", bool(nvidia))
    draft.observe("host.gpu.count", len(devices))
    draft.observe("host.gpu.driver_version", _value(answers, "driver") if nvidia else State.ABSENT)
    draft.observe("host.gpu.unified_memory", all_of(bool(devices), *(gpu.unified for gpu in devices)))
    draft.observe("host.gpu.compute_constrained", _constrained(host, kind, nvidia))
    totals, available = [gpu.memory_total for gpu in devices], [gpu.memory_available for gpu in devices]
    if devices and None not in totals:
        draft.observe("host.gpu.memory_per_device_bytes", min(filter(None, totals)))
        # Unlike devices have no meaningful sum, and shared memory must be counted once.
        if len(devices) == 1 or (len(set(totals)) == 1 and not any(gpu.unified for gpu in devices)):
            draft.observe("host.gpu.memory_total_bytes", sum(filter(None, totals)))
            if None not in available:
                draft.observe("host.gpu.memory_available_bytes", sum(filter(None, available)))
    for gpu in devices:
        for id, value in device_observations(gpu).items():
            draft.observe(id, value)
    return devices


def nvidia_usable(devices: list[Gpu] | None) -> bool | None:
    return None if devices is None else any(gpu.usable and gpu.vendor == "nvidia" for gpu in devices)


def name_words(name: str | None) -> set[str]:
    return set(re.findall(r"\w+", (name or "").upper()))


def _devices(
    draft: Draft, host: Host, answers: nvml.Answers, identity: Identity | None, memory: Memory
) -> list[Gpu] | None:
    built_in = Gpu(0, memory_total=memory.total, memory_available=memory.available, unified=True)
    if (host.platform, host.architecture) == ("darwin", "arm64"):
        return [replace(built_in, name="Apple silicon", vendor="apple")]

    count = answers.get("count")
    indexes = range(min(_value(answers, "count") or 0, MAX_DEVICES))
    if count is None or (indexes and all(_silent(answers, index) for index in indexes)):
        draft.find("host.gpu.driver_inconclusive", seconds=host.deadline_seconds)
        return None
    kind = identity.kind if identity else None
    finding = _DRIVER_FINDINGS.get(count.error)
    if kind == "jetson" and not indexes and (not finding or count.error == nvml.DRIVER_NOT_LOADED):
        # Older JetPacks drive the GPU without NVML.
        return [replace(built_in, name=(identity and identity.firmware["model"]) or "Jetson")]
    pci = identity.nvidia_pci if identity else None
    if count.error and _driver_is_there(host, count.error, pci):
        draft.capability("host.gpu.driver_healthy", False)
        draft.find(finding or "host.gpu.driver_broken", error=count.message)
        return None
    if count.error and pci:
        draft.find("host.gpu.driver_missing")

    _find_unusable(draft, answers, indexes)
    if indexes and count.value > MAX_DEVICES:
        draft.find("host.gpu.devices_omitted", listed=MAX_DEVICES, count=count.value)
    return [_device(host, answers, index, kind, memory) for index in indexes]


def _driver_is_there(host: Host, error: int, pci: set[str] | None) -> bool:
    """Tells a broken driver from none, and from its library installed on a machine without a GPU."""
    if error not in (nvml.LIBRARY_NOT_FOUND, nvml.DRIVER_NOT_LOADED):
        return True
    if host.wsl:
        return host.exists(nvml.WSL_LIBRARY)
    return host.exists("/dev/nvidiactl") or (error == nvml.DRIVER_NOT_LOADED and bool(pci))


def _device(host: Host, answers: nvml.Answers, index: int, kind: str | None, memory: Memory) -> Gpu:
    name = _value(answers, f"{index}.name")
    total, free = _value(answers, f"{index}.memory") or (0, 0)
    pool = Memory(total, free) if total else Memory()
    unified = _unified(name, kind, bool(total))
    # Under WSL the system's figures are the virtual machine's; the driver knows what Windows grants the GPU.
    if unified and not (host.wsl and total):
        pool = memory
    capability = _value(answers, f"{index}.capability")
    processes = _value(answers, f"{index}.processes") or ()
    return Gpu(
        index=index,
        uuid=_value(answers, f"{index}.uuid"),
        name=name,
        memory_total=pool.total,
        memory_available=pool.available,
        unified=unified,
        compute_capability=capability and capability[0] * 10 + capability[1],
        usable=not _fault(answers, index) and not _partitioned(answers, index),
        holders=", ".join(_holder(host, pid, held) for held, pid in processes),
    )


def _unified(name: str | None, kind: str | None, has_own_figure: bool) -> bool | None:
    words = name_words(name)
    if words & _INTEGRATED_NAMES:
        return True
    # JMJWOA is the placeholder name that early drivers give these chips.
    if kind in _INTEGRATED_PLATFORMS and (not has_own_figure or not words or "JMJWOA" in words):
        return True
    return False if has_own_figure else None


def _constrained(host: Host, kind: str | None, nvidia: list[Gpu]) -> bool:
    """Jetsons and small Arm laptops have the memory for models that they would run too slowly."""
    if not nvidia or not (host.wsl and host.architecture == "arm64"):
        return kind == "jetson"
    return not any(
        "GB300" in name_words(gpu.name)
        or ("N1X" in name_words(gpu.name) and (gpu.memory_total or 0) >= _FULL_SIZE_N1X)
        for gpu in nvidia
    )


def _find_unusable(draft: Draft, answers: nvml.Answers, indexes: range) -> None:
    if faulty := [f"GPU {index} ({fault})" for index in indexes if (fault := _fault(answers, index))]:
        draft.find("host.gpu.device_faulty", devices=", ".join(faulty))
    if partitioned := [f"GPU {index}" for index in indexes if _partitioned(answers, index)]:
        draft.find("host.gpu.device_partitioned", devices=", ".join(partitioned))


def _fault(answers: nvml.Answers, index: int) -> str | None:
    """A field that fails is merely unknown, unless all do or the error condemns the device."""
    if _silent(answers, index):
        return "it does not answer"
    vital = [answers[f"{index}.{field}"] for field in _VITAL_FIELDS]
    fatal = [answer for answer in vital if answer.error in (nvml.GPU_IS_LOST, nvml.RESET_REQUIRED)]
    return (fatal or vital)[0].message if fatal or all(answer.error for answer in vital) else None


def _silent(answers: nvml.Answers, index: int) -> bool:
    return any(f"{index}.{field}" not in answers for field in _VITAL_FIELDS)


def _partitioned(answers: nvml.Answers, index: int) -> bool:
    current, _pending = _value(answers, f"{index}.mig") or (0, 0)
    return bool(current)


def _holder(host: Host, pid: int, held: int) -> str:
    program = host.read(f"/proc/{pid}/comm").strip() or "a process"
    return f"{program} (pid {pid}, {size(held)})" if held else f"{program} (pid {pid})"


def _value(answers: nvml.Answers, key: str) -> Any:
    return answers.get(key, nvml.Answer()).value
