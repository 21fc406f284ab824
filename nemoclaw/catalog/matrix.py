"""Renders the support matrix from the catalog."""

from nemoclaw.serving.specs import Catalog, Preset
from nemoclaw.units import size

_HEAD = """\
# Support matrix

Every preset in the catalog, the highest priority first within each backend. `python -m nemoclaw.catalog`
writes this page. `nemoclaw presets` shows which presets fit your machine, and why the others do not.

| Evidence | Meaning |
|---|---|
| `ran` | This project has served the model for real |
| `lab` | This project has run the preset on stand-in hardware only |
| `pins` | Published configuration; this project has not run it on that hardware |

Context is in tokens. Download is the model alone, without its engine.
"""
_COLUMNS = ("Preset", "Selection", "Priority", "Model", "Context", "Tool calls", "Download", "Evidence")


def support_matrix(catalog: Catalog) -> str:
    ranked = sorted(catalog.presets.values(), key=lambda preset: (-preset.spec.priority, preset.id))
    lines = [_HEAD]
    for backend in sorted({preset.spec.plan.backend for preset in ranked}):
        rows = [_row(catalog, preset) for preset in ranked if preset.spec.plan.backend == backend]
        table = [f"| {' | '.join(row)} |" for row in (_COLUMNS, ("---",) * len(_COLUMNS), *rows)]
        lines += [f"## {backend}", "", *table, ""]
    return "\n".join(lines)


def _row(catalog: Catalog, preset: Preset) -> tuple[str, ...]:
    spec, model = preset.spec, catalog.recipe_of(preset).spec.model
    download = model.download_bytes or sum(file.size for file in model.files)
    return (
        f"`{preset.id}`",
        ", ".join([spec.selection, *(f"`--{alias}`" for alias in spec.aliases)]),
        str(spec.priority),
        f"`{model.id}`" if model.id else "named with `--model`",
        f"{model.context_tokens:,}" if model.id else f"{model.context_tokens:,}, or `--context`",
        ("yes" if model.tool_calls else "no") if model.id else "with `--agent`",
        size(download) if download else "not known",
        f"`{spec.evidence}`",
    )
