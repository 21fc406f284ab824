"""The committed files that are made from the catalog's sources."""

from collections.abc import Iterator
from pathlib import Path

from nemoclaw.catalog.compiler import canonical_json, compile_catalog
from nemoclaw.catalog.faults import Faults
from nemoclaw.catalog.matrix import support_matrix
from nemoclaw.catalog.schemas import published_schemas
from nemoclaw.records import digest_of
from nemoclaw.serving.contracts import Problem
from nemoclaw.serving.registry import REGISTRY
from nemoclaw.serving.specs import Catalog

DIGESTS = "recipe-digests.txt"


def generate(source: Path, docs: Path) -> dict[Path, str]:
    catalog = compile_catalog(source)
    schemas = published_schemas(REGISTRY.facts)
    return {
        source / "catalog.json": canonical_json(catalog),
        docs / "support-matrix.md": support_matrix(catalog),
        source / DIGESTS: _recipe_digests(catalog, source / DIGESTS),
        **{source / f"schemas/{name}.schema.json": canonical_json(it) for name, it in schemas.items()},
    }


def outdated(files: dict[Path, str]) -> list[Path]:
    return [path for path, text in files.items() if _text(path) != text]


def _recipe_digests(catalog: Catalog, path: Path) -> str:
    """Lines are only ever added, so that a withdrawn recipe's id is not given to another."""
    lines = (line.strip().partition(" ") for line in _text(path).splitlines())
    recorded = {name: digest.strip() for name, _, digest in lines if name}
    current = {name: digest_of(recipe) for name, recipe in catalog.recipes.items()}
    faults = Faults()
    faults.add(DIGESTS, _changed(recorded, current))
    faults.raise_any()
    return "".join(f"{name} {digest}\n" for name, digest in sorted((recorded | current).items()))


def _changed(recorded: dict[str, str], current: dict[str, str]) -> Iterator[Problem]:
    for name, digest in current.items():
        if recorded.get(name, digest) != digest:
            yield Problem(
                name,
                "has changed under the same id",
                "give the recipe a new id, or delete its line if it was never released",
            )


def _text(path: Path) -> str:
    return path.read_text("utf-8") if path.exists() else ""
