"""The one matcher: judges requirements against a snapshot, knowing no backend and no particular fact."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from nemoclaw.errors import Refused
from nemoclaw.readiness.registry import ENTITIES, Entity
from nemoclaw.serving.facts import Fact
from nemoclaw.serving.operators import holds
from nemoclaw.serving.readings import ABSENT, UNKNOWN, Reading
from nemoclaw.serving.snapshot import Node, Snapshot
from nemoclaw.serving.specs import Preset, ReadinessRequirement, Requirement, TopologyRequirement


class Verdict(Struct, frozen=True):
    requirement: Requirement
    passed: bool
    found: Reading
    entity: Entity | None = None  # the readiness entity that was read, directly or through a fact
    node: str | None = None  # where `found` was read

    @property
    def repairable(self) -> bool:
        return self.entity is not None and self.entity.repairable


class Match(Struct, frozen=True):
    preset: Preset
    verdicts: tuple[Verdict, ...]
    failures: tuple[Verdict, ...]

    @property
    def fits(self) -> bool:
        return not self.failures


class Matcher:
    """Presets share most of their requirements and nodes most of their readings: each is judged once."""

    def __init__(self, snapshot: Snapshot, facts: Mapping[str, Fact], running_preset: str | None) -> None:
        self.snapshot = snapshot
        self.facts = facts
        self._running_preset = running_preset
        self._verdicts: dict[Requirement, Verdict] = {}
        self._fact_readings: dict[str, Reading] = {}
        self._entity_readings: dict[tuple[object, ...], dict[Reading, str]] = {}

    def match(self, preset: Preset) -> Match:
        known = self._verdicts
        verdicts = [known.get(item) or self._judge(item) for item in preset.spec.requirements.all]
        if preset.id == self._running_preset:
            verdicts = [_already_held(verdict) for verdict in verdicts]
        return Match(preset, tuple(verdicts), tuple(verdict for verdict in verdicts if not verdict.passed))

    def read_fact(self, path: str) -> Reading:
        if path not in self._fact_readings:
            fact = self.facts[path]
            if fact.source:
                _require_fresh(ENTITIES["observation", fact.source], self.snapshot.nodes)
            self._fact_readings[path] = fact.derive(self.snapshot)
        return self._fact_readings[path]

    def _judge(self, requirement: Requirement) -> Verdict:
        if wanted := requirement.readiness:
            verdict = self._judge_readiness(requirement, wanted)
        elif topology := requirement.topology_qualification:
            found = self._read_topology(topology)
            verdict = Verdict(requirement, found.state == topology.status, found)
        else:
            fact = self.facts[str(requirement.fact)]
            found = self.read_fact(fact.path)
            entity = ENTITIES["observation", fact.source] if fact.source else None
            verdict = Verdict(requirement, _satisfies(found, requirement, fact.type), found, entity)
        self._verdicts[requirement] = verdict
        return verdict

    def _judge_readiness(self, requirement: Requirement, wanted: ReadinessRequirement) -> Verdict:
        entity = ENTITIES[wanted.kind, wanted.id]
        verdict = Verdict(requirement, False, UNKNOWN, entity)  # stands when the scope holds no node
        for found, node in self._read_entity(entity, wanted).items():
            passed = found.state == wanted.status or _satisfies(found, wanted, entity.type)
            verdict = Verdict(requirement, passed, found, entity, node)
            if not passed:
                break
        return verdict

    def _read_topology(self, wanted: TopologyRequirement) -> Reading:
        artifact = self.snapshot.topologies.get(wanted.id)
        if not artifact or artifact.schema_version != wanted.schema_version:
            return ABSENT
        if others := [node.id for node in self.snapshot.nodes if node.id not in artifact.subject]:
            return Reading("unqualified", (f"it does not cover {', '.join(others)}",))
        return Reading(artifact.status, artifact.problems)

    def _read_entity(self, entity: Entity, wanted: ReadinessRequirement) -> dict[Reading, str]:
        """The distinct readings in scope, each with the first node that has it."""
        key = (wanted.kind, wanted.id, wanted.scope, wanted.node_group)
        if key not in self._entity_readings:
            everyone = self.snapshot.nodes
            nodes = {
                "controller": everyone[:1],
                "everyNode": everyone,
                "nodeGroup": tuple(node for node in everyone if node.group == wanted.node_group),
            }[wanted.scope]
            _require_fresh(entity, nodes)
            distinct = self._entity_readings[key] = {}
            for node in nodes:
                distinct.setdefault(node.entity(wanted.kind, wanted.id), node.id)
        return self._entity_readings[key]


def _satisfies(found: Reading, wanted: Requirement | ReadinessRequirement, value_type: str | None) -> bool:
    if found.state != wanted.state:
        return False
    return wanted.operator is None or holds(wanted.operator, found.value, wanted.value, value_type)


def _already_held(verdict: Verdict) -> Verdict:
    """A model that is in memory has the memory that it needs, whatever is left beside it."""
    if verdict.entity and verdict.entity.consumable and verdict.found.present:
        return Verdict(verdict.requirement, True, verdict.found, verdict.entity, verdict.node)
    return verdict


def _require_fresh(entity: Entity, nodes: Sequence[Node]) -> None:
    # Raised, not failed: a stale reading must not slide the choice to a lesser preset.
    for node in nodes:
        if not 0 <= node.age_seconds <= entity.max_age_seconds:
            raise Refused(
                "report_stale",
                f"The reading of {entity.label} on {node.id} is {node.age_seconds:.0f} s old, "
                f"and is good for {entity.max_age_seconds:.0f} s.",
                "Run the command again, to probe afresh.",
            )
