"""Says which of this machine's engines, and which presets, can use an inspected model."""

from pathlib import Path

from msgspec import Struct

from nemoclaw.errors import NemoclawError
from nemoclaw.installer.engines import Engine, find_engines
from nemoclaw.installer.inspection import Inspection, hub_cache
from nemoclaw.readiness.report import State
from nemoclaw.serving import wording
from nemoclaw.serving.intent import Intent
from nemoclaw.serving.resolver import matcher_for
from nemoclaw.serving.specs import Catalog, Model, Preset
from nemoclaw.serving.survey import Survey


class PresetUse(Struct, frozen=True):
    id: str
    fits: bool
    reason: str | None


def engines_for(found: Inspection, survey: Survey, catalog: Catalog) -> list[Engine]:
    """Those that read its format. Whether one knows its architecture shows only when it loads."""
    if found.compatibility and not found.compatibility.compatible_with_build:
        return []
    engines = find_engines(survey.nodes[0].report, catalog)
    return [it for it in engines if it.formats[found.format] is State.PRESENT and not it.problem]


def presets_for(found: Inspection, survey: Survey, catalog: Catalog) -> list[PresetUse]:
    presets = [
        preset
        for preset in catalog.presets.values()
        if preset.spec.selection != "disabled" and _pins(catalog.recipe_of(preset).spec.model, found)
    ]
    return [PresetUse(preset.id, not (why := _why_not(preset, survey)), why) for preset in presets]


def _pins(model: Model, found: Inspection) -> bool:
    """By where it lies in the hub cache, or by a pinned file's name and size: the payload is never hashed."""
    path = Path(found.path)
    if path.is_file() and model.files:
        return (path.name, path.stat().st_size) in {(Path(it.path).name, it.size) for it in model.files}
    return hub_cache.provenance(path) == {"repository": model.id, "revision": model.revision}


def _why_not(preset: Preset, survey: Survey) -> str | None:
    try:
        matcher = matcher_for(survey, Intent())
        match = matcher.match(preset)
    except NemoclawError as error:
        return error.message
    return None if match.fits else wording.why_not(match, matcher)
