"""Checks a preset's requirements against the registries, and its bindings against its recipe."""

from collections.abc import Iterator

from nemoclaw.catalog.faults import unknown
from nemoclaw.catalog.implied import contradictions
from nemoclaw.catalog.recipe_checks import LITERALS, TOPOLOGY_OUTPUT, check_literal, check_text
from nemoclaw.catalog.schemas import JSON_TYPES
from nemoclaw.readiness.registry import ENTITIES
from nemoclaw.serving.contracts import Problem, Registry
from nemoclaw.serving.operators import COLLECTION, ORDERED_TYPES, ORDERING, SCALAR, TAKES_A_LIST, holds
from nemoclaw.serving.specs import (
    BindingDeclaration,
    BindingSource,
    Preset,
    ReadinessRequirement,
    Recipe,
    Requirement,
    TopologyOutputReference,
    TopologyRequirement,
)
from nemoclaw.serving.versions import ordered


def check_preset(preset: Preset, recipe: Recipe | None, registry: Registry) -> Iterator[Problem]:
    """`recipe` is None where it is missing or has faults of its own."""
    requirements = preset.spec.requirements.all
    problems = [
        problem
        for index, requirement in enumerate(requirements)
        for problem in _requirement(f"spec.requirements.all[{index}]", requirement, registry)
    ]
    yield from problems
    if not recipe:
        return
    if not problems:
        yield from contradictions(preset, recipe)
    if preset.spec.plan.backend != recipe.spec.backend:
        yield Problem("spec.plan.backend", f"is not that of {recipe.id}", f"give {recipe.spec.backend}")
    if not recipe.spec.model.id and preset.spec.selection == "automatic":
        yield Problem("spec.selection", f"is automatic, but {recipe.id} has no model", "give explicit-only")
    for index, requirement in enumerate(requirements):
        wanted = requirement.readiness
        if wanted and wanted.scope == "controller" and recipe.spec.execution.node_count > 1:
            same = [it.readiness for it in requirements if it.readiness and it.readiness.id == wanted.id]
            if all(it.scope == "controller" for it in same):
                at = f"spec.requirements.all[{index}].readiness.scope"
                yield Problem(at, "leaves the other nodes unchecked", "give everyNode")
    yield from _bindings(preset, recipe, registry)


def _requirement(at: str, requirement: Requirement, registry: Registry) -> Iterator[Problem]:
    subjects = (requirement.readiness, requirement.topology_qualification, requirement.fact)
    compares = (requirement.state, requirement.operator, requirement.value) != (None, None, None)
    if sum(subject is not None for subject in subjects) != 1:
        yield Problem(at, "has no single subject", "give one of readiness, fact and topologyQualification")
    elif requirement.fact is None and compares:
        yield Problem(at, "has a state, operator or value beside its subject", "indent them under it")
    elif requirement.readiness:
        yield from _readiness(f"{at}.readiness", requirement.readiness)
    elif requirement.topology_qualification:
        yield from _topology(f"{at}.topologyQualification", requirement.topology_qualification, registry)
    elif fact := registry.facts.get(str(requirement.fact)):
        yield from _comparison(at, requirement, fact.type, fact.collection)
    else:
        yield unknown(f"{at}.fact", "fact", str(requirement.fact), registry.facts)


def _readiness(at: str, wanted: ReadinessRequirement) -> Iterator[Problem]:
    entity = ENTITIES.get((wanted.kind, wanted.id))
    if (wanted.scope == "nodeGroup") != (wanted.node_group is not None):
        yield Problem(f"{at}.nodeGroup", f"does not go with scope {wanted.scope}", "give both or neither")
    if not entity:
        if kinds := [kind for kind, name in ENTITIES if name == wanted.id]:
            yield Problem(f"{at}.kind", f"is not that of {wanted.id}", f"give {' or '.join(kinds)}")
        else:
            known = (it.id for it in ENTITIES.values() if it.selectable and it.kind == wanted.kind)
            yield unknown(f"{at}.id", wanted.kind, wanted.id, known)
    elif entity.consumable:
        yield Problem(
            f"{at}.id",
            "would count a deployment's own memory against it",
            "require a cluster.nodeGroups fact of available memory instead",
        )
    elif not entity.selectable:
        yield Problem(f"{at}.id", "is for diagnosis only", "require a selectable entity or a fact instead")
    elif wanted.kind == "qualification":
        if not wanted.status or (wanted.state, wanted.operator, wanted.value) != (None, None, None):
            yield Problem(at, "is about a qualification", "give a status, and no state, operator or value")
    elif wanted.status:
        yield Problem(f"{at}.status", "is for qualifications", "give a state instead")
    else:
        yield from _comparison(at, wanted, entity.type, collection=False)


def _comparison(
    at: str, wanted: Requirement | ReadinessRequirement, value_type: str | None, collection: bool
) -> Iterator[Problem]:
    operator = wanted.operator
    allowed = set(COLLECTION if collection else SCALAR) - (set() if value_type in ORDERED_TYPES else ORDERING)
    if wanted.state is None:
        yield Problem(f"{at}.state", "is missing", "give present or absent")
    elif (operator is None) != (wanted.value is None):
        yield Problem(at, "has one of operator and value", "give both or neither")
    elif operator is None:
        return
    elif wanted.state == "absent" or value_type is None:
        yield Problem(f"{at}.operator", "has no value to compare", "remove the operator and the value")
    elif operator not in allowed:
        subject = f"a collection of {value_type}s" if collection else f"a single {value_type} value"
        yield Problem(f"{at}.operator", f"does not apply to {subject}", f"use {' or '.join(sorted(allowed))}")
    else:
        yield from _operand(f"{at}.value", operator, wanted.value, value_type)


def _operand(at: str, operator: str, value: object, value_type: str) -> Iterator[Problem]:
    items = value if isinstance(value, tuple) else (value,)
    if isinstance(value, tuple) != (operator in TAKES_A_LIST) or not items:
        shape = "a list of values" if operator in TAKES_A_LIST else "a single value"
        yield Problem(at, f"does not suit {operator}", f"give {shape}")
    elif mistyped := [it for item in items for it in check_literal(at, item, JSON_TYPES[value_type])]:
        yield from mistyped
    elif value_type == "version" and not all(map(ordered, items)):
        yield Problem(at, "is not a version", 'give dotted numbers in quotes, such as "580.65.06"')
    elif operator == "between" and (len(items) != 2 or not holds("atMost", items[0], items[1], value_type)):
        yield Problem(at, "is not a range", "give the lower bound, then the upper")


def _topology(
    at: str, wanted: TopologyRequirement | TopologyOutputReference, registry: Registry
) -> Iterator[Problem]:
    if not (topology := registry.topologies.get(wanted.id)):
        yield unknown(f"{at}.id", "topology", wanted.id, registry.topologies)
    elif wanted.schema_version != topology.schema_version:
        yield Problem(f"{at}.schemaVersion", f"is {wanted.schema_version}", f"give {topology.schema_version}")
    elif isinstance(wanted, TopologyOutputReference):
        outputs = topology.output_type.__struct_encode_fields__
        if wanted.output not in outputs:
            yield unknown(f"{at}.output", "output", wanted.output, outputs)


def _bindings(preset: Preset, recipe: Recipe, registry: Registry) -> Iterator[Problem]:
    supplied, declarations = preset.spec.plan.bindings, recipe.spec.bindings
    for name, declared in declarations.items():
        if name not in supplied and declared.default is None:
            yield Problem(
                f"spec.plan.bindings.{name}", f"is missing, and {recipe.id} has no default", "add it"
            )
    for name, value in supplied.items():
        at = f"spec.plan.bindings.{name}"
        if name not in declarations:
            yield unknown(at, "binding", name, declarations)
        elif isinstance(value, BindingSource):
            yield from _source(at, value, declarations[name], preset, registry)
        else:
            yield from check_literal(at, value, declarations[name].type)
            yield from check_text(at, "", value)


def _source(
    at: str, source: BindingSource, declared: BindingDeclaration, preset: Preset, registry: Registry
) -> Iterator[Problem]:
    path, reference = source.value_from_fact, source.value_from_topology_qualification
    if (path is None) == (reference is None):
        yield Problem(at, "has no single source", "give valueFromFact or valueFromTopologyQualification")
    elif reference:
        at += ".valueFromTopologyQualification"
        yield from _topology(at, reference, registry)
        required = TopologyRequirement(reference.id, reference.schema_version, "qualified")
        if declared.type != TOPOLOGY_OUTPUT or declared.qualification_id != reference.id:
            yield Problem(
                at, "is not what the recipe declares", f"give {declared.qualification_id or 'a value'}"
            )
        elif all(it.topology_qualification != required for it in preset.spec.requirements.all):
            yield Problem(at, "may be unqualified", f"require the topologyQualification {reference.id}")
    elif not (fact := registry.facts.get(str(path))):
        yield unknown(f"{at}.valueFromFact", "fact", str(path), registry.facts)
    # Facts of type number count things, so an integer may take one.
    elif fact.collection or LITERALS[JSON_TYPES[fact.type]][0] not in LITERALS.get(declared.type, ()):
        yield Problem(f"{at}.valueFromFact", f"is not a single {declared.type}", "bind a fact that is")
    elif fact.source and ENTITIES["observation", fact.source].consumable:
        yield Problem(f"{at}.valueFromFact", "would change the plan from run to run", "bind a steady fact")
