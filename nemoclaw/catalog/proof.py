"""Runs the fixtures through the resolver: each gets its answer, each floor is where it is said to be."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from nemoclaw.catalog.faults import Faults, unknown
from nemoclaw.catalog.machines import Host, Machine
from nemoclaw.catalog.plan_checks import check_plan
from nemoclaw.catalog.sources import read_all
from nemoclaw.errors import NemoclawError
from nemoclaw.readiness.registry import ENTITIES
from nemoclaw.records import Record
from nemoclaw.serving.contracts import Problem, Registry
from nemoclaw.serving.intent import Choice, ChoiceKind, Intent
from nemoclaw.serving.operators import ORDERING
from nemoclaw.serving.resolver import matcher_for, resolve
from nemoclaw.serving.specs import Catalog, Preset, Requirement

_TIE = "ambiguous_selection"


class Case(Machine, frozen=True):
    choose: dict[ChoiceKind, str] = {}
    agent: str | None = None
    context: int | None = None
    selects: str | None = None
    refused: str | None = None
    boundary: bool = False

    @property
    def intent(self) -> Intent:
        choices = tuple(Choice(kind, value, f"--{kind}") for kind, value in self.choose.items())
        return Intent(choices, agent=self.agent, context=self.context)


class Fixtures(Record, frozen=True):
    machines: dict[str, Machine] = {}
    cases: tuple[Case, ...] = ()


def prove(catalog: Catalog, registry: Registry, source: Path, preset_files: Mapping[str, str]) -> None:
    faults = Faults()
    files = {file: it for file, it in read_all(source, "fixtures/*.yaml", Fixtures, faults).items() if it}
    faults.raise_any()
    machines = _machines(files, faults)
    trial = _Trial(catalog, registry)
    for file, fixtures in files.items():
        for index, case in enumerate(fixtures.cases):
            at = f"cases[{index}]"
            if not faults.add(file, _check_machine(at, case, machines)):
                faults.add(file, trial.run(at, case, _host(case, machines)))
    bounded = {case.selects for fixtures in files.values() for case in fixtures.cases if case.boundary}
    for preset in catalog.presets.values():
        if preset.spec.selection == "automatic" and preset.id not in bounded:
            fix = f"add a case to fixtures/ with `selects: {preset.id}` and `boundary: true`"
            faults.add(preset_files[preset.id], [Problem("spec.selection", "is automatic, unproven", fix)])
        elif preset.id in trial.crossed:
            faults.add(preset_files[preset.id], _uncrossed(preset, trial.crossed[preset.id]))
    faults.raise_any()
    cases = [case for fixtures in files.values() for case in fixtures.cases]
    hosts = [_host(machine, machines) for machine in (*cases, *machines.values())]
    for preset in catalog.presets.values() if hosts else ():
        faults.add(preset_files[preset.id], check_plan(catalog, registry, preset, hosts))
    faults.raise_any()


def _machines(files: Mapping[str, Fixtures], faults: Faults) -> dict[str, Machine]:
    machines: dict[str, Machine] = {}
    for file, fixtures in files.items():
        for name, machine in fixtures.machines.items():
            if machines.setdefault(name, machine) is not machine:
                faults.add(file, [Problem(f"machines.{name}", "is also in another file", "rename one")])
    for file, fixtures in files.items():
        for name, machine in fixtures.machines.items():
            faults.add(file, _check_machine(f"machines.{name}", machine, machines))
    faults.raise_any()
    return machines


def _check_machine(at: str, machine: Machine, machines: Mapping[str, Machine]) -> Iterator[Problem]:
    known = {name for _, name in ENTITIES}
    for name in sorted(machine.readings.keys() - known):
        yield unknown(f"{at}.readings", "entity", name, known)
    if machine.like and machine.like not in machines:
        yield unknown(f"{at}.like", "machine", machine.like, machines)
    elif len(_lineage(machine, machines)) > len(machines) + 1:
        yield Problem(f"{at}.like", "leads round in a circle", "end it at a machine without `like`")


def _lineage(machine: Machine, machines: Mapping[str, Machine]) -> list[Machine]:
    lineage = [machine]
    while (parent := machines.get(lineage[-1].like or "")) and len(lineage) <= len(machines) + 1:
        lineage.append(parent)
    return lineage


def _host(machine: Machine, machines: Mapping[str, Machine]) -> Host:
    host = Host()
    for ancestor in reversed(_lineage(machine, machines)):
        host = host.changed_by(ancestor)
    return host


class _Trial(Struct):
    catalog: Catalog
    registry: Registry
    crossed: dict[str, set[Requirement]] = {}  # by preset: what its boundary cases are one step from failing

    def run(self, at: str, case: Case, host: Host) -> Iterator[Problem]:
        expected = case.selects or case.refused
        outcome, words = self._outcome(host, case.intent)
        if (case.selects is None) == (case.refused is None):
            yield Problem(at, "has no single expectation", "give selects or refused")
        elif case.boundary and (case.refused or case.intent.explicit):
            yield Problem(f"{at}.boundary", "is not of an automatic selection", "choose at most a backend")
        elif outcome != expected:
            yield Problem(at, f"expects {expected}, but gives {words}", "correct the case or the presets")
        else:
            yield from self._ties(at, host, case.intent)
            if case.boundary:
                yield from self._boundary(at, self.catalog.presets[outcome], host, case.intent)

    def _outcome(self, host: Host, intent: Intent) -> tuple[str, str]:
        """The preset's id or the refusal's code, and the same in words."""
        try:
            preset = resolve(self.catalog, host.survey(), intent, self.registry).preset
        except NemoclawError as error:
            return error.code, f"{error.code} ({error.message})"
        return preset.id, preset.id

    def _ties(self, at: str, host: Host, intent: Intent) -> Iterator[Problem]:
        """A tie may hide under a higher preset until a backend, an alias or a model is named."""
        matcher = matcher_for(host.survey(), intent, self.registry)
        fitting = [preset for preset in self.catalog.presets.values() if matcher.match(preset).fits]
        priorities = Counter(preset.spec.priority for preset in fitting)
        rivals = [preset for preset in fitting if priorities[preset.spec.priority] > 1]
        for choices in dict.fromkeys(way for preset in rivals for way in self._ways_to(preset)):
            outcome, words = self._outcome(host, replace(intent, choices=choices))
            if outcome == _TIE:
                yield Problem(at, f"gives {words}", "change a priority, or a requirement")

    def _ways_to(self, preset: Preset) -> Iterator[tuple[Choice, ...]]:
        yield ()
        yield (Choice("backend", preset.spec.plan.backend, "--backend"),)
        yield from ((Choice("alias", alias, f"--{alias}"),) for alias in preset.spec.aliases)
        if model := self.catalog.recipe_of(preset).spec.model.id:
            yield (Choice("model", model, "--model"),)

    def _boundary(self, at: str, preset: Preset, host: Host, intent: Intent) -> Iterator[Problem]:
        """Notes the requirements that one smallest step fails; no such step may end in a tie."""
        crossed = self.crossed.setdefault(preset.id, set())
        verdicts = matcher_for(host.survey(), intent, self.registry).match(preset).verdicts
        entities = {verdict.entity.id for verdict in verdicts if verdict.entity}
        steps = [(step, neighbour, intent) for step, neighbour in host.neighbours(entities)]
        steps += [(step, host, demand) for step, demand in _demands(preset, intent)]
        for step, neighbour, demand in steps:
            if failures := matcher_for(neighbour.survey(), demand, self.registry).match(preset).failures:
                crossed.update(failure.requirement for failure in failures if failure.found.present)
                yield from self._ties(f"{at} with {step}", neighbour, demand)


def _uncrossed(preset: Preset, crossed: set[Requirement]) -> Iterator[Problem]:
    for index, requirement in enumerate(preset.spec.requirements.all):
        limit = requirement.readiness or requirement
        if limit.operator in ORDERING and requirement not in crossed:
            subject = requirement.readiness.id if requirement.readiness else requirement.fact
            yield Problem(
                f"spec.requirements.all[{index}]",
                "has no boundary case that sits on it",
                f"give one a machine whose {subject} is exactly {limit.value}",
            )


def _demands(preset: Preset, intent: Intent) -> Iterator[tuple[str, Intent]]:
    yield "an agent", replace(intent, agent="any", context=intent.context or 1)
    for requirement in preset.spec.requirements.all:
        if requirement.fact == "workload.contextTokens":
            bounds = requirement.value if isinstance(requirement.value, tuple) else (requirement.value,)
            for tokens in (it + step for it in bounds if isinstance(it, int) for step in (-1, 1)):
                yield f"a context of {tokens}", replace(intent, context=tokens)
