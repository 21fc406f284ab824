"""Gives a recipe's declared bindings their values, and renders its structured arguments."""

from collections.abc import Mapping, Sequence
from typing import Any

from nemoclaw.errors import Refused
from nemoclaw.records import to_json
from nemoclaw.serving.matching import Matcher
from nemoclaw.serving.specs import Argument, BindingSource, Preset, Recipe


def bind(preset: Preset, recipe: Recipe, matcher: Matcher) -> dict[str, Any]:
    supplied = preset.spec.plan.bindings
    values = {name: supplied.get(name, declared.default) for name, declared in recipe.spec.bindings.items()}
    return {
        name: _look_up(name, value, matcher) if isinstance(value, BindingSource) else value
        for name, value in values.items()
    }


def topology_references(preset: Preset) -> dict[str, Any]:
    """What diagnostics show for a topology's output, which only a materializer may see."""
    return {
        name: to_json(source)
        for name, source in preset.spec.plan.bindings.items()
        if isinstance(source, BindingSource) and source.value_from_topology_qualification
    }


def render(arguments: Sequence[Argument], bindings: Mapping[str, Any]) -> list[str]:
    """A boolean stands for the flag's presence; any other value is the next token."""
    tokens: list[str] = []
    for argument in arguments:
        value = bindings[argument.value_from_binding] if argument.value_from_binding else argument.value
        if value is not False:
            tokens += [argument.name] if value is None or value is True else [argument.name, str(value)]
    return tokens


def _look_up(name: str, source: BindingSource, matcher: Matcher) -> Any:
    if reference := source.value_from_topology_qualification:
        return matcher.snapshot.topologies[reference.id].output[reference.output]
    found = matcher.read_fact(str(source.value_from_fact))
    if not found.present:
        raise Refused(
            "binding_unresolved",
            f"The binding {name} takes {source.value_from_fact}, which is {found.state} here.",
            "See `nemoclaw probe`, or choose another preset.",
        )
    return found.value
