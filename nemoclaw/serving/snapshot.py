"""Aggregates admitted reports into the selection snapshot, without changing any entity's state."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from nemoclaw.errors import Refused
from nemoclaw.readiness.gpus import PREFIX, Gpu, gpus
from nemoclaw.readiness.registry import ENTITIES
from nemoclaw.readiness.report import Report, State
from nemoclaw.records import Record, digest_of
from nemoclaw.serving.accelerators import choose_gpu, credit
from nemoclaw.serving.intent import Intent
from nemoclaw.serving.readings import ABSENT, UNKNOWN, Reading, combine, reading
from nemoclaw.serving.survey import Survey, SurveyedNode, TopologyArtifact

SNAPSHOT_API_VERSION = "nemoclaw.nvidia.com/managed-inference-selection/v1"

_VALUE_TYPES: dict[str | None, tuple[type, ...]] = {
    "string": (str,),
    "version": (str,),
    "number": (int, float),
    "bytes": (int, float),
    "boolean": (bool,),
}


class Software(Record, frozen=True):
    os_family: Reading
    architecture: Reading
    container_runtime: Reading


class Accelerators(Record, frozen=True):
    """A node's chosen GPU, and how many like it the node has."""

    vendor: Reading
    model: Reading
    count_per_node: Reading
    memory_model: Reading
    compute_capability: Reading


class NodeGroup(Record, frozen=True):
    id: str
    members: tuple[str, ...]
    count: int
    software: Software
    accelerators: Accelerators


class Node(Struct, frozen=True):
    id: str
    group: str
    report: Report
    age_seconds: float
    identity: str
    entities: dict[tuple[str, str], Reading]
    gpu: Gpu | None  # with this deployment's own memory counted as free
    other_gpus: tuple[Gpu, ...]
    available_memory: Reading  # likewise

    def entity(self, kind: str, entity_id: str) -> Reading:
        if found := self.entities.get((kind, entity_id)):
            return found
        # A qualification is reported only on its own platform; elsewhere its capability is absent.
        elsewhere = kind == "qualification" and self.entity("capability", entity_id) == ABSENT
        return Reading("unqualified") if elsewhere else UNKNOWN

    def observed(self, entity_id: str) -> Reading:
        return self.entity("observation", entity_id)

    def of_gpu(self, field: str) -> Reading:
        if self.gpu:
            return reading(getattr(self.gpu, field))
        count = self.observed("host.gpu.count")
        none = count.present and (count.value == 0 or count.value <= _known_unusable(self.report))
        return ABSENT if none else UNKNOWN


class Snapshot(Struct, frozen=True):
    nodes: tuple[Node, ...]  # the controller comes first
    groups: tuple[NodeGroup, ...]
    topologies: dict[str, TopologyArtifact]
    intent: Intent

    @property
    def controller(self) -> Node:
        return self.nodes[0]


def build_snapshot(survey: Survey, intent: Intent) -> Snapshot:
    nodes = tuple(_node(surveyed, intent) for surveyed in survey.nodes)
    topologies = {artifact.id: artifact for artifact in survey.topologies}
    if len(topologies) < len(survey.topologies):
        raise _invalid("A topology qualification is given twice.")
    snapshot = Snapshot(nodes, _groups(nodes), topologies, intent)
    check_snapshot(snapshot)
    return snapshot


def check_snapshot(snapshot: Snapshot) -> None:
    members = [member for group in snapshot.groups for member in group.members]
    counted = all(group.count == len(group.members) for group in snapshot.groups)
    if not counted or sorted(members) != sorted({node.id for node in snapshot.nodes}):
        raise _invalid("The node groups do not hold every node exactly once.")


def _invalid(message: str) -> Refused:
    return Refused("snapshot_invalid", message, "This is a fault in nemoclaw; please report it.")


def subject_digest(nodes: Sequence[Node]) -> str:
    """Names the physical machines, whatever they are called today."""
    return digest_of([node.identity for node in nodes])


def _node(surveyed: SurveyedNode, intent: Intent) -> Node:
    report, held = surveyed.report, surveyed.held
    entities = _entities(report)
    devices = [credit(gpu, held) for gpu in gpus(report)]
    gpu = choose_gpu(devices, intent.gpu, held)
    ours = held.system_bytes + (held.gpu_bytes if gpu and gpu.unified else 0)
    memory = [
        entities.get(("observation", f"host.memory.{name}_bytes"), UNKNOWN) for name in ("available", "total")
    ]
    return Node(
        id=surveyed.id,
        group=surveyed.group,
        report=report,
        age_seconds=surveyed.age_seconds,
        identity=digest_of([surveyed.host_key, sorted(device.uuid or "" for device in devices)]),
        entities=entities,
        gpu=gpu,
        other_gpus=tuple(device for device in devices if device is not gpu),
        available_memory=combine(memory, lambda figures: min(figures[0] + ours, figures[1])),
    )


def _known_unusable(report: Report) -> int:
    flags = (it for it in report.observations if it.id.startswith(PREFIX) and it.id.endswith(".usable"))
    return sum(flag.state is not State.UNKNOWN and not flag.value for flag in flags)


def _entities(report: Report) -> dict[tuple[str, str], Reading]:
    found = {("capability", item.id): Reading(item.state.value) for item in report.capabilities}
    found |= {("qualification", item.id): Reading(item.status) for item in report.qualifications}
    for item in report.observations:
        if entity := ENTITIES.get(("observation", item.id)):
            if item.state.value != "present":
                found["observation", item.id] = Reading(item.state.value)
            elif type(item.value) in _VALUE_TYPES[entity.type]:
                found["observation", item.id] = reading(item.value)
    return found


def _groups(nodes: Sequence[Node]) -> tuple[NodeGroup, ...]:
    """Nodes of one named group stay together as long as they are alike."""
    alike: dict[tuple[str, Software, Accelerators], list[str]] = {}
    for node in nodes:
        alike.setdefault((node.group, _software(node), _accelerators(node)), []).append(node.id)
    seen: Counter[str] = Counter()
    groups = []
    for (name, software, accelerators), members in alike.items():
        seen[name] += 1
        group_id = name if seen[name] == 1 else f"{name}-{seen[name]}"
        groups.append(NodeGroup(group_id, tuple(members), len(members), software, accelerators))
    return tuple(groups)


def _software(node: Node) -> Software:
    return Software(
        os_family=node.observed("host.os.platform"),
        architecture=combine([node.observed("host.os.architecture")], lambda names: _image_name(names[0])),
        container_runtime=node.observed("host.docker.runtime"),
    )


def _image_name(architecture: str) -> str:
    """Reports say x64 where images and release files say amd64."""
    return "amd64" if architecture == "x64" else architecture


def _accelerators(node: Node) -> Accelerators:
    if gpu := node.gpu:
        count = reading(1 + sum(other.usable and other.name == gpu.name for other in node.other_gpus))
    else:
        count = reading(0) if node.of_gpu("name") == ABSENT else UNKNOWN
    return Accelerators(
        vendor=node.of_gpu("vendor"),
        model=combine([node.of_gpu("name")], lambda names: names[0].replace(" ", "-")),
        count_per_node=count,
        memory_model=combine([node.of_gpu("unified")], lambda flags: "unified" if flags[0] else "discrete"),
        compute_capability=node.of_gpu("compute_capability"),
    )
