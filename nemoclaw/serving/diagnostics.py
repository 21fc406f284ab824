"""The structured selection report: what was looked at, what passed and what was applied."""

from collections.abc import Sequence
from typing import Any, Literal

from nemoclaw.digests import digest
from nemoclaw.records import Record
from nemoclaw.serving import wording
from nemoclaw.serving.matching import Match, Matcher, Verdict
from nemoclaw.serving.readings import Reading
from nemoclaw.serving.snapshot import SNAPSHOT_API_VERSION, Node, NodeGroup
from nemoclaw.serving.sources import ReportSource, TopologySummary
from nemoclaw.serving.specs import Catalog, Requirement


class Sources(Record, frozen=True):
    readiness_reports: tuple[ReportSource, ...]


class Cluster(Record, frozen=True):
    node_count: int
    node_groups: tuple[NodeGroup, ...]


class SnapshotSummary(Record, frozen=True):
    """The snapshot with its reports replaced by their provenance."""

    api_version: str
    kind: Literal["ManagedInferenceSelectionSnapshot"]
    sources: Sources
    controller_node_id: str
    cluster: Cluster
    facts: dict[str, Reading]
    topology_qualifications: tuple[TopologySummary, ...]


class RequirementResult(Record, frozen=True):
    requirement: Requirement
    passed: bool
    state: str
    wanted: str
    found: str


class Candidate(Record, frozen=True):
    preset: str
    priority: int
    fits: bool
    requirements: tuple[RequirementResult, ...]


class EntityResult(Record, frozen=True):
    node_id: str
    kind: str
    id: str
    state: str
    age_seconds: float
    max_age_seconds: float
    fresh: bool


class NodeFinding(Record, frozen=True):
    node_id: str
    id: str
    severity: str
    summary: str
    repair: str


class Selected(Record, frozen=True):
    preset: str
    recipe: str
    materializer: str
    lifecycle: str
    bindings: dict[str, Any]
    overrides: dict[str, Any]


class SelectionReport(Record, frozen=True):
    catalog_schema_version: int
    catalog_digest: str
    snapshot: SnapshotSummary
    entities: tuple[EntityResult, ...]
    findings: tuple[NodeFinding, ...]
    candidates: tuple[Candidate, ...]
    selected: Selected | None
    rejected_conflicts: tuple[str, ...]


def selection_report(
    catalog: Catalog, matcher: Matcher, matches: Sequence[Match], selected: Selected | None
) -> SelectionReport:
    # Verdicts are shared between presets, and so are their words.
    verdicts = {id(verdict): verdict for match in matches for verdict in match.verdicts}
    results = {key: result(verdict, matcher) for key, verdict in verdicts.items()}
    entities = dict.fromkeys(verdict.entity for verdict in verdicts.values())
    nodes = matcher.snapshot.nodes
    return SelectionReport(
        catalog_schema_version=catalog.schema_version,
        catalog_digest=catalog.digest,
        snapshot=summarize(matcher),
        entities=tuple(
            EntityResult(
                node.id,
                entity.kind,
                entity.id,
                node.entity(entity.kind, entity.id).state,
                round(node.age_seconds, 3),
                entity.max_age_seconds,
                node.age_seconds <= entity.max_age_seconds,
            )
            for node in nodes
            for entity in entities
            if entity
        ),
        findings=findings(nodes),
        candidates=tuple(
            Candidate(
                match.preset.id,
                match.preset.spec.priority,
                match.fits,
                tuple([results[id(verdict)] for verdict in match.verdicts]),
            )
            for match in matches
        ),
        selected=selected,
        rejected_conflicts=(),
    )


def result(verdict: Verdict, matcher: Matcher) -> RequirementResult:
    words = wording.wanted(verdict, matcher), wording.found(verdict, matcher)
    return RequirementResult(verdict.requirement, verdict.passed, verdict.found.state, *words)


def findings(nodes: Sequence[Node]) -> tuple[NodeFinding, ...]:
    return tuple(
        NodeFinding(node.id, finding.id, finding.severity, finding.summary, finding.repair)
        for node in nodes
        for finding in node.report.findings
    )


def summarize(matcher: Matcher) -> SnapshotSummary:
    snapshot = matcher.snapshot
    return SnapshotSummary(
        api_version=SNAPSHOT_API_VERSION,
        kind="ManagedInferenceSelectionSnapshot",
        sources=Sources(tuple(map(_source, snapshot.nodes))),
        controller_node_id=snapshot.controller.id,
        cluster=Cluster(len(snapshot.nodes), snapshot.groups),
        facts={path: fact.derive(snapshot) for path, fact in matcher.facts.items()},
        topology_qualifications=tuple(
            TopologySummary(
                it.id, it.schema_version, it.status, it.subject, it.subject_digest, it.output_digest
            )
            for it in snapshot.topologies.values()
        ),
    )


def _source(node: Node) -> ReportSource:
    report, provenance = node.report, node.report.provenance
    return ReportSource(
        node.id,
        report.schema_version,
        digest(report.to_json()),
        provenance.observed_at,
        provenance.source_revision,
        provenance.nemoclaw_version,
    )
