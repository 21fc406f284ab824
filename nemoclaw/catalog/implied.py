"""The requirements that follow from a recipe, so that no preset can forget or contradict them."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from nemoclaw.serving.contracts import Problem
from nemoclaw.serving.operators import holds
from nemoclaw.serving.specs import BindingSource, Preset, Recipe, Requirement, Requirements

_REPORTED_ARCHITECTURES = {"amd64": "x64", "arm64": "arm64"}


class _Implied(Struct, frozen=True):
    requirement: Requirement
    because: str  # the recipe's field
    accepted: tuple[Any, ...]  # what a preset that states the fact itself must still accept
    refused: tuple[Any, ...]


def with_implied(preset: Preset, recipe: Recipe) -> Preset:
    stated = preset.spec.requirements.all
    facts = {requirement.fact for requirement in stated}
    added = [it.requirement for it in _implied(preset, recipe) if it.requirement.fact not in facts]
    return replace(preset, spec=replace(preset.spec, requirements=Requirements((*stated, *added))))


def contradictions(preset: Preset, recipe: Recipe) -> Iterator[Problem]:
    requirements = list(enumerate(preset.spec.requirements.all))
    for implied in _implied(preset, recipe):
        stated = {index: it for index, it in requirements if it.fact == implied.requirement.fact}
        probes = (*implied.accepted, *implied.refused)
        admitted = tuple(value for value in probes if all(_admits(it, value) for it in stated.values()))
        if stated and admitted != implied.accepted:
            yield _contradiction(min(stated), implied.because)
    if architecture := recipe.spec.runtime.architecture:
        for index, requirement in requirements:
            wanted = requirement.readiness
            reported = _REPORTED_ARCHITECTURES[architecture]
            if wanted and wanted.id == "host.os.architecture" and not _admits(wanted, reported):
                yield _contradiction(index, "spec.runtime.architecture")


def _contradiction(index: int, because: str) -> Problem:
    return Problem(
        f"spec.requirements.all[{index}]",
        f"does not agree with the recipe's {because}",
        "remove it: the compiler adds the right one",
    )


def _admits(wanted: Any, value: object) -> bool:
    return wanted.state == "present" and (
        not wanted.operator or holds(wanted.operator, value, wanted.value, None)
    )


def _implied(preset: Preset, recipe: Recipe) -> list[_Implied]:
    spec = recipe.spec
    nodes, context = spec.execution.node_count, spec.model.context_tokens
    others = tuple(count for count in (nodes - 1, nodes + 1) if count)
    rows: list[tuple[Any, ...]] = [
        ("cluster.nodeCount", "between", (nodes, nodes), "spec.execution.nodeCount", (nodes,), others),
        ("workload.contextTokens", "atMost", context, "spec.model.contextTokens", (), (context + 1,)),
    ]
    if not spec.model.tool_calls:
        rows.append(("agent.toolCalls", "equals", False, "spec.model.toolCalls", (False,), (True,)))
    if own := spec.runtime.architecture:
        foreign = tuple((name,) for name in _REPORTED_ARCHITECTURES if name != own)
        fact = "cluster.nodeGroups.software.architecture"
        rows.append((fact, "allEqual", own, "spec.runtime.architecture", ((own,),), foreign))
    bound = {it.value_from_fact for it in preset.spec.plan.bindings.values() if isinstance(it, BindingSource)}
    return [
        _Implied(Requirement(fact=fact, state="present", operator=operator, value=value), *rest)
        for fact, operator, value, *rest in rows
        if fact not in bound
    ]
