"""`nemoclaw presets`."""

from typing import Any

import click

from nemoclaw.cli import screen
from nemoclaw.cli.completing import preset_ids
from nemoclaw.cli.explanation import draw_requirements
from nemoclaw.cli.session import Session, command_of
from nemoclaw.errors import NemoclawError
from nemoclaw.installer.surveying import survey_here
from nemoclaw.serving import diagnostics, wording
from nemoclaw.serving.candidates import find_preset
from nemoclaw.serving.intent import Intent
from nemoclaw.serving.matching import Matcher
from nemoclaw.serving.resolver import matcher_for
from nemoclaw.serving.specs import Catalog, Preset
from nemoclaw.units import size


@click.argument("preset_id", metavar="[ID]", required=False, shell_complete=preset_ids)
def presets(session: Session, preset_id: str | None) -> None:
    """List the presets, with what fits here and why not; or show one in full."""
    catalog = session.catalog
    chosen = [find_preset(catalog, preset_id.strip())] if preset_id else list(catalog.presets.values())
    chosen.sort(key=lambda preset: (preset.spec.selection != "automatic", -preset.spec.priority, preset.id))
    try:
        matcher, refusal = matcher_for(survey_here(), Intent()), None
    except NemoclawError as error:
        matcher, refusal = None, error.message
    entries = [entry_of(catalog, preset, refusal or _why_not(preset, matcher)) for preset in chosen]
    if session.json:
        full = {"preset": chosen[0], "recipe": catalog.recipe_of(chosen[0])} if preset_id else {}
        screen.print_json({"presets": entries} | full)
    elif preset_id:
        _draw_one(entries[0], chosen[0], matcher)
    else:
        _draw_all(entries)


def _why_not(preset: Preset, matcher: Matcher | None) -> str | None:
    if preset.spec.selection == "disabled" or matcher is None:
        return "is disabled"
    match = matcher.match(preset)
    return None if match.fits else wording.why_not(match, matcher)


def entry_of(catalog: Catalog, preset: Preset, why_not: str | None) -> dict[str, Any]:
    model = catalog.recipe_of(preset).spec.model
    return {
        "id": preset.id,
        "backend": preset.spec.plan.backend,
        "selection": preset.spec.selection,
        "fits": why_not is None,
        "reason": why_not,
        "displayName": preset.metadata.display_name,
        "priority": preset.spec.priority,
        "evidence": preset.spec.evidence,
        "model": model.id,
        "contextTokens": model.context_tokens,
        "toolCalls": model.tool_calls,
        "downloadBytes": model.download_bytes or sum(file.size for file in model.files) or None,
    }


def model_words(entry: dict[str, Any]) -> str:
    if entry["model"] is None:
        return "any model that you name with --model"
    parts = [entry["model"], f"{entry['contextTokens']:,} tokens", *["tool calls"] * entry["toolCalls"]]
    return " · ".join(parts + ([size(entry["downloadBytes"])] if entry["downloadBytes"] else []))


def _draw_all(entries: list[dict[str, Any]]) -> None:
    # What fits comes last, where a long list leaves it on the screen.
    for title, fits in (("Not for this machine", False), ("Fits here, the automatic choice first", True)):
        if group := [entry for entry in entries if entry["fits"] == fits]:
            screen.say(title, "bold")
            for entry in group:
                screen.say(f"  {entry['id']}", "green" if fits else None)
                screen.paragraph(entry["reason"] or model_words(entry), "dim", indent=6)
            screen.say()
    screen.say("`nemoclaw presets ID` shows one in full.")


def _draw_one(entry: dict[str, Any], preset: Preset, matcher: Matcher | None) -> None:
    screen.say(preset.metadata.display_name, "bold")
    if preset.metadata.description:
        screen.paragraph(preset.metadata.description.strip())
    screen.say()
    screen.rows(
        [
            ("Preset", f"{preset.id} · {preset.spec.selection} · priority {preset.spec.priority}"),
            ("Recipe", preset.spec.plan.recipe_ref),
            ("Model", model_words(entry)),
            ("Evidence", wording.EVIDENCE[preset.spec.evidence]),
            ("Fits", "yes" if entry["fits"] else f"no: {entry['reason']}"),
        ]
    )
    if matcher:
        screen.say()
        draw_requirements(diagnostics.result(it, matcher) for it in matcher.match(preset).verdicts)


command = command_of(presets)
