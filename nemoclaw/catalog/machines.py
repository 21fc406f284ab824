"""Compact descriptions of machines, the surveys that they stand for, and their nearest neighbours."""

from collections.abc import Iterator
from datetime import datetime, timezone
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, UnsetType
from msgspec.structs import asdict, replace

from nemoclaw.readiness.gpus import Gpu, device_observations
from nemoclaw.readiness.registry import ENTITIES
from nemoclaw.readiness.report import (
    SCHEMA_VERSION,
    Capability,
    Observation,
    Provenance,
    Qualification,
    Report,
    State,
    timestamp,
)
from nemoclaw.records import Record
from nemoclaw.serving.specs import Scalar
from nemoclaw.serving.survey import Survey, SurveyedNode
from nemoclaw.serving.versions import ordered

_UNITS = {"MiB": 2**20, "GiB": 2**30, "MB": 10**6, "GB": 10**9}
_EPOCH = datetime.fromtimestamp(0, timezone.utc)

Size = int | Annotated[str, Meta(pattern=r"^\d+ [MG]i?B$", description="bytes, or a size such as 24 GiB")]


class Device(Record, frozen=True):
    """What is left out is inherited; what is null, or never given, is unknown."""

    vendor: Literal["nvidia", "apple"] | UnsetType = UNSET
    name: str | UnsetType = UNSET
    count: int | UnsetType = UNSET
    total: Size | UnsetType | None = UNSET
    free: Size | UnsetType | None = UNSET
    unified: bool | UnsetType = UNSET
    compute_capability: int | UnsetType | None = UNSET


class Machine(Record, frozen=True):
    like: str | None = None
    memory: Size | None = None
    free_memory: Size | None = None
    gpu: Device = Device()
    readings: dict[str, Scalar | None] = {}


class Host(Record, frozen=True):
    """A machine with everything inherited, and its sizes in bytes."""

    gpu: dict[str, Any] = {}
    readings: dict[str, Any] = {}
    nodes: int = 1

    def changed_by(self, machine: Machine) -> "Host":
        gpu = {name: value for name, value in asdict(machine.gpu).items() if value is not UNSET}
        gpu |= {name: _bytes(gpu[name]) for name in ("total", "free") if name in gpu}
        defaults = {"vendor": "nvidia", "count": 1, "unified": False} if gpu else {}
        sizes = {
            "host.memory.total_bytes": machine.memory,
            "host.memory.available_bytes": machine.free_memory,
        }
        memory = {name: _bytes(size) for name, size in sizes.items() if size is not None}
        return Host(defaults | self.gpu | gpu, self.readings | memory | machine.readings)

    def survey(self) -> Survey:
        report = _report(self)
        return Survey(tuple(SurveyedNode(f"node-{index}", report) for index in range(self.nodes)))

    def neighbours(self, entity_ids: set[str]) -> Iterator[tuple[str, "Host"]]:
        """The hosts that are one smallest step away in the GPU, the node count or one of these entities."""
        yield "a second node", replace(self, nodes=2)
        for name, value in self.gpu.items():
            for step in _steps(value):
                yield f"gpu.{name} {step}", replace(self, gpu=self.gpu | {name: step})
        readings = _readings(self)
        for name in sorted(entity_ids - {"host.gpu.count"}):  # which gpu.count has varied
            value, observation = readings.get(name, False), ENTITIES.get(("observation", name))
            if value is False and observation and observation.type != "boolean":
                continue  # no value is nearest to an absent one
            for step in _steps(value):
                yield f"{name} {step}", replace(self, readings=self.readings | {name: step})


def _bytes(size: int | str | None) -> int | None:
    if not isinstance(size, str):
        return size
    count, unit = size.split()
    return int(count) * _UNITS[unit]


def _steps(value: Scalar | None) -> list[Scalar]:
    if value is None:
        return []
    if isinstance(value, bool):
        return [not value]
    if not isinstance(value, str):
        return [value - 1, value + 1]
    parts = ordered(value)
    if not parts or not any(parts):
        return ["other"]
    last = max(index for index, part in enumerate(parts) if part)
    below, above = (*parts[:last], parts[last] - 1, 999_999), (*parts[:-1], parts[-1] + 1)
    return [".".join(map(str, version)) for version in (below, above)]


def _readings(host: Host) -> dict[str, Any]:
    gpu, count = host.gpu, host.gpu.get("count", 0)
    readings: dict[str, Any] = {"host.gpu.count": count}
    for index in range(count):
        device = Gpu(
            index,
            uuid=f"GPU-{index}",
            name=gpu.get("name"),
            vendor=gpu["vendor"],
            memory_total=gpu.get("total"),
            memory_available=gpu.get("free"),
            unified=gpu["unified"],
            compute_capability=gpu.get("compute_capability"),
        )
        readings |= device_observations(device) | {
            "host.gpu.nvidia_available": device.vendor == "nvidia",
            "host.gpu.memory_per_device_bytes": device.memory_total,
            "host.gpu.unified_memory": device.unified,
        }
    return readings | host.readings


def _state(value: Scalar | None) -> State:
    return State.UNKNOWN if value is None else State.ABSENT if value is False else State.PRESENT


def _report(host: Host) -> Report:
    readings = {name: False for _, name in ENTITIES} | _readings(host)
    states = {name: _state(value) for name, value in readings.items()}
    statuses = {State.PRESENT: "qualified", State.ABSENT: "unqualified", State.UNKNOWN: "unknown"}
    capabilities = [name for kind, name in ENTITIES if kind == "capability"]
    qualifications = [name for kind, name in ENTITIES if kind == "qualification"]
    others = {*capabilities, *qualifications}
    return Report(
        schema_version=SCHEMA_VERSION,
        status="supported",
        exit_code=0,
        mutated=False,
        provenance=Provenance("0.0.0", "0" * 40, timestamp(_EPOCH), _EPOCH),
        observations=tuple(
            Observation(name, states[name], None if value is False else value)
            for name, value in readings.items()
            if name not in others
        ),
        capabilities=tuple(Capability(name, states[name]) for name in capabilities),
        qualifications=tuple(Qualification(name, statuses[states[name]]) for name in qualifications),
    )
