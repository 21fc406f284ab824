"""Compiles a folder of YAML recipes and presets into one checked, canonical catalog."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

import msgspec

from nemoclaw.catalog.faults import Faults, unknown
from nemoclaw.catalog.implied import with_implied
from nemoclaw.catalog.preset_checks import check_preset
from nemoclaw.catalog.proof import prove
from nemoclaw.catalog.recipe_checks import check_recipe
from nemoclaw.catalog.sources import read_all
from nemoclaw.records import digest_of
from nemoclaw.serving.contracts import Problem, Registry
from nemoclaw.serving.registry import REGISTRY
from nemoclaw.serving.specs import CATALOG_SCHEMA_VERSION, Catalog, Preset, Recipe, SourceFile

COMPILER_VERSION = 1

Definition = TypeVar("Definition", Recipe, Preset)


def compile_catalog(source: Path, registry: Registry = REGISTRY, *, fixtures: bool = True) -> Catalog:
    """With `fixtures` false, automatic presets need no boundary fixtures and may tie."""
    faults = Faults()
    recipe_files = read_all(source, "recipes/*/*.yaml", Recipe, faults)
    preset_files = read_all(source, "presets/*/*.yaml", Preset, faults)
    recipes, presets = _by_id(recipe_files, faults), _by_id(preset_files, faults)
    for file, recipe in recipe_files.items():
        if recipe:
            faults.add(file, check_recipe(recipe, registry))
    for file, preset in preset_files.items():
        if preset:
            reference = preset.spec.plan.recipe_ref
            faults.add(file, check_preset(preset, recipes.get(reference), registry))
            # A recipe that could not be read may be the one that is meant.
            if reference not in recipes and all(recipe_files.values()):
                faults.add(file, [unknown("spec.plan.recipeRef", "recipe", reference, recipes)])
    faults.raise_any()

    presets = {it.id: with_implied(it, recipes[it.spec.plan.recipe_ref]) for it in presets.values()}
    catalog = Catalog(
        schema_version=CATALOG_SCHEMA_VERSION,
        compiler_version=COMPILER_VERSION,
        digest=digest_of({"schemaVersion": CATALOG_SCHEMA_VERSION, "recipes": recipes, "presets": presets}),
        recipes=recipes,
        presets=presets,
        sources=tuple(SourceFile(file, digest_of(it)) for file, it in (preset_files | recipe_files).items()),
    )
    # Through the canonical text, so that even the order of keys is what the loader will give.
    catalog = msgspec.json.decode(canonical_json(catalog), type=Catalog)
    if fixtures:
        prove(catalog, registry, source, {it.id: file for file, it in preset_files.items() if it})
    return catalog


def canonical_json(value: object) -> str:
    return json.dumps(msgspec.to_builtins(value), indent=1, sort_keys=True) + "\n"


def _by_id(files: Mapping[str, Definition | None], faults: Faults) -> dict[str, Definition]:
    first: dict[str, str] = {}
    for file, definition in files.items():
        if definition is None:
            continue
        backend = definition.spec.backend if isinstance(definition, Recipe) else definition.spec.plan.backend
        if file.split("/")[1] != backend:
            faults.add(
                file, [Problem("the file", "is in another backend's folder", f"move it to {backend}/")]
            )
        if (other := first.setdefault(definition.id, file)) != file:
            faults.add(file, [Problem("metadata.id", f"is also the id in {other}", "give each its own")])
    return {definition.id: definition for definition in files.values() if definition}
