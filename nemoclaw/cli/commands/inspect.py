"""`nemoclaw inspect`."""

from collections.abc import Iterator
from pathlib import Path

import click
import msgspec

from nemoclaw.cli import screen
from nemoclaw.cli.commands.engines import title
from nemoclaw.cli.session import Session, command_of, engine_path_option, typed_path
from nemoclaw.errors import NemoclawError
from nemoclaw.installer.downloads.locations import default_cache
from nemoclaw.installer.inspection import Inspection, inspect_artifact
from nemoclaw.installer.inspection.users import engines_for, presets_for
from nemoclaw.installer.surveying import engine_path_here, survey_here
from nemoclaw.units import size
from nemoclaw.version import CONTRACT_VERSION


@click.argument("path")
@click.option("--estimate-memory", is_flag=True, help="Add the encoded sizes. Runtime VRAM is never guessed.")
@engine_path_option
def inspect(session: Session, path: str, estimate_memory: bool, engine_path: str | None) -> None:
    """Check a model without loading it, and say what here can use it.

    PATH is a safetensors, GGUF or .ninfer file, its folder, or the id of a model in the
    Hugging Face cache. Exits 1 if it is not valid.
    """
    try:
        found = inspect_artifact(_located(path), engine_path_here(engine_path))
    except NemoclawError as error:
        if error.code == "artifact_invalid" and session.json:
            failure = error.as_json()
            screen.print_json({"contractVersion": CONTRACT_VERSION, "valid": False, "error": failure})
            raise click.exceptions.Exit(1) from error
        raise
    survey = survey_here(engine_path)
    engines = engines_for(found, survey, session.catalog)
    presets = presets_for(found, survey, session.catalog)
    estimate = found.memory_estimate()
    if session.json:
        fields = {"contractVersion": CONTRACT_VERSION, **msgspec.to_builtins(found)}
        fields |= {"engines": engines, "presets": presets}
        screen.print_json(fields | ({"memoryEstimate": estimate} if estimate_memory else {}))
        return
    rows = [
        *_rows(found),
        *[("Memory", f"{size(found.tensor_bytes + found.resource_bytes)} encoded. {estimate.reason}")]
        * estimate_memory,
        *([("Engine", title(engine)) for engine in engines] or [("Engine", "none here can use it")]),
        *(("Preset", f"{it.id} · {it.reason or 'fits here'}") for it in presets),
    ]
    screen.say(f"{_one_line(found.path)} is valid.", "green")
    screen.say()
    screen.rows((label, _one_line(value)) for label, value in rows if value)


def _located(text: str) -> Path:
    path = Path(typed_path(text))
    if not path.exists():
        wanted = f"models--{text.strip().replace('/', '--')}".casefold()
        return next((it for it in default_cache().glob("models--*") if it.name.casefold() == wanted), path)
    return path


def _rows(found: Inspection) -> Iterator[tuple[str, str]]:
    version = f" v{found.container_version}" if found.container_version else ""
    files = f"{found.file_count:,} files" if found.file_count > 1 else "1 file"
    context = found.trained_context and f"trained for {found.trained_context:,} tokens"
    name = found.metadata.get("general.name") or found.metadata.get("name")
    yield "Model", " · ".join(str(part) for part in (name, found.architecture, context) if part)
    yield "Format", f"{found.format}{version} · {size(found.file_bytes)} in {files}"
    yield (
        "Weights",
        f"{found.tensor_count:,} tensors · {size(found.tensor_bytes)} · {', '.join(found.weight_formats)}",
    )
    yield "Components", ", ".join(component.name for component in found.components)
    yield "Source", " · ".join(f"{key} {value}" for key, value in list(found.provenance.items())[-4:])
    if (verdict := found.compatibility) and not verdict.compatible_with_build:
        yield "Problem", f"This build of the engine cannot run it: {verdict.reason}"


def _one_line(text: str) -> str:
    """A model's own words must not pass for a row of ours."""
    return " ".join(text.split())


command = command_of(inspect)
