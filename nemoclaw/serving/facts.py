"""The selection facts that presets may match: each one's type, derivation and wording."""

from collections.abc import Callable
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import astuple

from nemoclaw.serving.readings import ABSENT, UNKNOWN, Reading, combine, reading
from nemoclaw.serving.snapshot import Snapshot

Derivation = Callable[[Snapshot], Reading]


class Fact(Struct, frozen=True):
    path: str
    type: str  # one of the readiness registry's value types, or "capability" for 89 shown as 8.9
    derive: Derivation
    needs: str  # follows "needs"; {value} is what the preset wants
    found: str = "found {value}"  # {gpu} is the name of the controller's chosen GPU
    source: str | None = None  # the observation whose freshness this fact has, and whether it is used up
    collection: bool = False  # one value for each node group


def _each_group(field: str) -> Derivation:
    return lambda snapshot: combine(map(attrgetter(field), snapshot.groups), tuple)


def _least_of_groups(field: str) -> Derivation:
    return lambda snapshot: combine(map(attrgetter(field), snapshot.groups), min)


def _of_gpus(field: str, reduce: Callable[[list[int]], int]) -> Derivation:
    return lambda snapshot: combine((node.of_gpu(field) for node in snapshot.nodes), reduce)


def _of_fabric(field: str) -> Derivation:
    def derive(snapshot: Snapshot) -> Reading:
        if len(snapshot.nodes) == 1:
            return ABSENT
        fabrics = [artifact.fabric for artifact in snapshot.topologies.values() if artifact.fabric]
        return combine((reading(getattr(fabric, field)) for fabric in fabrics), min)

    return derive


def _homogeneous(snapshot: Snapshot) -> Reading:
    if len(snapshot.nodes) == 1:
        return reading(True)
    shapes = {astuple(group.software) + astuple(group.accelerators) for group in snapshot.groups}
    return UNKNOWN if any(UNKNOWN in shape for shape in shapes) else reading(len(shapes) == 1)


def _total_accelerators(snapshot: Snapshot) -> Reading:
    return combine(
        (group.accelerators.count_per_node for group in snapshot.groups for _ in group.members), sum
    )


def _available_percent(snapshot: Snapshot) -> Reading:
    """Rounded down, so that reaching a whole percentage means having that share of the memory."""
    memories = ([node.of_gpu("memory_available"), node.of_gpu("memory_total")] for node in snapshot.nodes)
    return combine((combine(pair, lambda it: 100 * it[0] // max(it[1], 1)) for pair in memories), min)


def _group_fact(path: str, field: str, needs: str, source: str, value_type: str = "string") -> Fact:
    return Fact(
        f"cluster.nodeGroups.{path}", value_type, _each_group(field), needs, source=source, collection=True
    )


_GPUS = "host.gpu.count"
_FACTS = (
    Fact("cluster.nodeCount", "number", lambda s: reading(len(s.nodes)), "a node count of {value}"),
    Fact("cluster.homogeneous", "boolean", _homogeneous, "nodes that are alike", "they differ", _GPUS),
    Fact(
        "cluster.accelerators.totalCount", "number", _total_accelerators, "{value} GPUs in all", source=_GPUS
    ),
    Fact(
        "cluster.accelerators.totalMemoryBytes",
        "bytes",
        _of_gpus("memory_total", sum),
        "{value} of GPU memory over all nodes",
        source=_GPUS,
    ),
    Fact(
        "cluster.nodeGroups.minCount",
        "number",
        lambda s: reading(min(group.count for group in s.groups)),
        "{value} nodes in each group",
    ),
    _group_fact("software.osFamily", "software.os_family", "the system {value}", "host.os.platform"),
    _group_fact("software.architecture", "software.architecture", "an {value} CPU", "host.os.architecture"),
    _group_fact(
        "software.containerRuntime",
        "software.container_runtime",
        "the runtime {value}",
        "host.docker.runtime",
    ),
    _group_fact("accelerators.vendor", "accelerators.vendor", "a GPU from {value}", _GPUS),
    _group_fact("accelerators.model", "accelerators.model", "the GPU {value}", _GPUS),
    _group_fact("accelerators.memoryModel", "accelerators.memory_model", "{value} GPU memory", _GPUS),
    _group_fact(
        "accelerators.countPerNode", "accelerators.count_per_node", "{value} GPUs a node", _GPUS, "number"
    ),
    Fact(
        "cluster.nodeGroups.accelerators.minCountPerNode",
        "number",
        _least_of_groups("accelerators.count_per_node"),
        "a GPU count of {value}",
        source=_GPUS,
    ),
    Fact(
        "cluster.nodeGroups.accelerators.minComputeCapability",
        "capability",
        _least_of_groups("accelerators.compute_capability"),
        "compute capability {value}",
        "the {gpu} has {value}",
        _GPUS,
    ),
    Fact(
        "cluster.nodeGroups.accelerators.minMemoryBytes",
        "bytes",
        _of_gpus("memory_total", min),
        "{value} on one GPU",
        "the {gpu} has {value}",
        _GPUS,
    ),
    Fact(
        "cluster.nodeGroups.accelerators.minAvailableMemoryBytes",
        "bytes",
        _of_gpus("memory_available", min),
        "{value} free on one GPU",
        "the {gpu} has {value} free",
        "host.gpu.memory_available_bytes",
    ),
    Fact(
        "cluster.nodeGroups.accelerators.minAvailableMemoryPercent",
        "number",
        _available_percent,
        "{value}% of one GPU's memory free",
        "the {gpu} has {value}% free",
        "host.gpu.memory_available_bytes",
    ),
    Fact(
        "cluster.nodeGroups.memory.minAvailableBytes",
        "bytes",
        lambda s: combine((node.available_memory for node in s.nodes), min),
        "{value} of free system memory",
        "{value} is free",
        "host.memory.available_bytes",
    ),
    Fact("cluster.fabric.speedMbps", "number", _of_fabric("speed_mbps"), "links of {value} Mb/s"),
    Fact("cluster.fabric.mtu", "number", _of_fabric("mtu"), "an MTU of {value}"),
    Fact(
        "agent.toolCalls",
        "boolean",
        lambda s: reading(s.intent.agent is not None),
        "a plain chat client, since it makes no tool calls",
        "--agent was given",
    ),
    Fact(
        "workload.contextTokens",
        "number",
        lambda s: reading(max(s.intent.context or 0, AGENT_CONTEXT_TOKENS if s.intent.agent else 0)),
        "a context of {value} tokens",
        "{value} were asked for",
    ),
)

AGENT_CONTEXT_TOKENS = 64_000
FACTS = {fact.path: fact for fact in _FACTS}
