"""What the installer found out, as the resolver's input: nodes, topology artifacts and holdings."""

from typing import Any

from msgspec import Struct

from nemoclaw.readiness.report import Report
from nemoclaw.records import Record, digest_of
from nemoclaw.serving.sources import TopologySummary


class Held(Record, frozen=True):
    """What this deployment already holds on one node, so that it is not counted against itself."""

    gpu: str | None = None
    gpu_bytes: int = 0
    system_bytes: int = 0


class SurveyedNode(Struct, frozen=True):
    id: str
    report: Report
    age_seconds: float = 0.0  # since the end of collection
    group: str = "head"
    host_key: str | None = None
    held: Held = Held()


class Fabric(Record, frozen=True):
    speed_mbps: int
    mtu: int


class TopologyArtifact(TopologySummary, frozen=True, kw_only=True):
    output: dict[str, Any] = {}
    secret_handles: tuple[str, ...] = ()
    fabric: Fabric | None = None
    problems: tuple[str, ...] = ()  # why it is not qualified
    repair: str | None = None  # of the first problem


def output_digest(subject_digest: str, output: object) -> str:
    return digest_of({"subject": subject_digest, "output": output})


class Survey(Struct, frozen=True):
    nodes: tuple[SurveyedNode, ...]  # the controller comes first
    topologies: tuple[TopologyArtifact, ...] = ()
    running_preset: str | None = None  # the preset whose model this deployment has in memory now
