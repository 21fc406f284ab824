"""Narrows the catalog to the presets that the operator's choices admit, before any matching."""

from collections.abc import Iterable, Sequence
from itertools import combinations

from nemoclaw.errors import Refused
from nemoclaw.serving.intent import Choice, Intent
from nemoclaw.serving.specs import Catalog, Preset


def candidates(catalog: Catalog, intent: Intent) -> list[Preset]:
    choices = _without_superseded_express(intent.choices)
    admitted = {choice: _admitted(catalog, choice, choices) for choice in choices}
    ids = set(catalog.presets).intersection(*admitted.values())
    if not ids and choices:
        raise _conflict(admitted)
    presets = [catalog.presets[preset_id] for preset_id in sorted(ids)]
    allowed = {"automatic", "explicit-only"} if intent.explicit else {"automatic"}
    if retained := [preset for preset in presets if preset.spec.selection in allowed]:
        return retained if any(choice.kind == "alias" for choice in choices) else _unaliased(retained)
    if intent.explicit:
        raise Refused(
            "preset_disabled", f"The preset {presets[0].id} is disabled.", "Choose from `nemoclaw presets`."
        )
    raise Refused(
        "no_preset_fits",
        "No preset is chosen automatically" + "".join(f" for {choice}" for choice in choices[:1]) + ".",
        "Name one from `nemoclaw presets` with --preset.",
    )


def find_preset(catalog: Catalog, preset_id: str) -> Preset:
    if preset := catalog.presets.get(preset_id.casefold()):
        return preset
    raise _unknown("unknown_preset", f"There is no preset {preset_id!r}.", preset_id, catalog.presets)


def unlisted_model(catalog: Catalog, preset: Preset, intent: Intent) -> str | None:
    """The model that the operator names, for a recipe that leaves it open."""
    if catalog.recipe_of(preset).spec.model.id:
        return None
    for choice in intent.choices:
        if choice.kind == "model":
            return choice.value
    raise Refused(
        "model_needed", f"The preset {preset.id} serves a model that you name.", "Add --model NAME."
    )


def _without_superseded_express(choices: Sequence[Choice]) -> list[Choice]:
    """Express means the platform's default, so a named model or another alias takes its place."""
    others = [choice for choice in choices if (choice.kind, choice.value) != ("alias", "express")]
    return others if any(choice.kind in {"model", "alias"} for choice in others) else list(choices)


def _unaliased(presets: Sequence[Preset]) -> list[Preset]:
    """A preset that only moves an automatic one's recipe elsewhere for an alias needs that alias."""
    automatic = {preset.spec.plan.recipe_ref for preset in presets if preset.spec.selection == "automatic"}
    return [
        preset
        for preset in presets
        if preset.spec.selection == "automatic"
        or not (preset.spec.aliases and preset.spec.plan.recipe_ref in automatic)
    ]


def _admitted(catalog: Catalog, choice: Choice, choices: Sequence[Choice]) -> set[str]:
    if choice.kind == "preset":
        return {find_preset(catalog, choice.value).id}
    names = {preset.id: _names(catalog, preset, choice) for preset in catalog.presets.values()}
    wanted = choice.value.casefold()
    admitted = {preset_id for preset_id, known in names.items() if wanted in map(str.casefold, known)}
    if choice.kind == "model":
        admitted |= _open_presets(catalog, choice, choices, listed=bool(admitted))
    if admitted:
        return admitted
    raise _unknown(
        f"unknown_{choice.kind}",
        f"No preset has the {choice.kind} {choice.value!r} that {choice.source} names.",
        choice.value,
        (name for known in names.values() for name in known),
    )


def _names(catalog: Catalog, preset: Preset, choice: Choice) -> Sequence[str]:
    if choice.kind == "model":
        model = catalog.recipe_of(preset).spec.model
        return [name for name in (model.id, model.served_name, *model.slugs) if name]
    plan = preset.spec.plan
    return {"backend": [plan.backend], "recipe": [plan.recipe_ref]}.get(choice.kind, preset.spec.aliases)


def _open_presets(catalog: Catalog, model: Choice, choices: Sequence[Choice], listed: bool) -> set[str]:
    """A bare word is more often a slip than a tag, so it needs its backend or preset named too."""
    named = {choice.value.casefold() for choice in choices if choice.kind in {"preset", "backend"}}
    tagged = ":" in model.value and not named
    return {
        preset.id
        for preset in catalog.presets.values()
        if not catalog.recipe_of(preset).spec.model.id
        and (preset.id in named or (not listed and (tagged or preset.spec.plan.backend in named)))
    }


def _conflict(admitted: dict[Choice, set[str]]) -> Refused:
    pairs = (pair for pair in combinations(admitted, 2) if not admitted[pair[0]] & admitted[pair[1]])
    disagreeing = next(pairs, tuple(admitted))
    return Refused(
        "conflicting_intent",
        f"No preset agrees with {' and '.join(map(str, disagreeing))}.",
        "Drop one of them.",
        {"rejectedConflicts": [str(choice) for choice in disagreeing]},
    )


def _unknown(code: str, message: str, typed: str, known: Iterable[str]) -> Refused:
    from difflib import get_close_matches

    names = {name.casefold(): name for name in sorted(known)}
    typed = typed.casefold()
    nearest = get_close_matches(typed, names, n=1) or [name for name in names if typed in name]
    guess = f"Did you mean {names[nearest[0]]}? " if nearest else ""
    tags = " An Ollama model needs its tag, as in NAME:latest." if code == "unknown_model" else ""
    return Refused(code, message, f"{guess}`nemoclaw presets` lists them all.{tags}")
