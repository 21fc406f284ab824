"""Test catalogs: packaged presets with a few fields changed, compiled by the real compiler."""

from pathlib import Path

import msgspec
import yaml

import nemoclaw.catalog
from nemoclaw.catalog.compiler import compile_catalog

PACKAGED = Path(nemoclaw.catalog.__file__).parent


def variant(preset_id, new_id=None, preset=None, recipe=None):
    """A packaged preset and its recipe. Changes are by dotted path below `spec`; None removes a field."""
    preset_document = _source("presets", preset_id)
    recipe_document = _source("recipes", preset_document["spec"]["plan"]["recipeRef"])
    if new_id:
        preset_document["metadata"]["id"] = new_id
        recipe_document["metadata"]["id"] = preset_document["spec"]["plan"]["recipeRef"] = f"{new_id}.v1"
    for document, changes in ((preset_document, preset), (recipe_document, recipe)):
        for path, value in (changes or {}).items():
            *parents, field = path.split(".")
            place = document["spec"]
            for parent in parents:
                place = place.setdefault(parent, {})
            place.pop(field, None) if value is None else place.update({field: value})
    return preset_document, recipe_document


def write_catalog(folder, *variants):
    """Returns the compiled file, for `User.catalog`."""
    for pair in variants:
        for kind, document in zip(("presets", "recipes"), pair, strict=True):
            path = folder / kind / pair[1]["spec"]["backend"] / f"{document['metadata']['id']}.yaml"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(msgspec.json.encode(document))
    compiled = folder / "catalog.json"
    compiled.write_bytes(msgspec.json.encode(compile_catalog(folder, fixtures=False)))
    return compiled


def _source(kind, wanted):
    (path,) = (path for path in PACKAGED.glob(f"{kind}/*/*.yaml") if f" id: {wanted}\n" in path.read_text())
    return yaml.safe_load(path.read_text())
