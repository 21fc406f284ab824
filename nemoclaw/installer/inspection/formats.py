"""Works out which model a path means, and hands it to the reader of its format."""

import errno
import os
from collections.abc import Callable
from pathlib import Path

import msgspec

from nemoclaw.installer.inspection import gguf, gguf_header, hub_cache, ninfer, safetensors
from nemoclaw.installer.inspection.files import SHARD_NAME, invalid, listed, open_weights, require_target
from nemoclaw.installer.inspection.result import Inspection

NAME_A_MODEL = "Name a model's weight file or its folder."
HINTS = {
    errno.EACCES: "Give your user permission to read it.",
    errno.EIO: "Check the disk, then download the model again.",
}


class Format(msgspec.Struct, frozen=True):
    suffix: str
    inspect: Callable[[Path, str | None], Inspection]  # takes the engine path too
    magic: bytes | None = None  # Ollama's blobs and the hub cache's have no suffix
    magic_offset: int = 0


FORMATS = (
    Format(".gguf", lambda path, _: gguf.inspect_file(path), gguf_header.MAGIC),
    Format(safetensors.SUFFIX, lambda path, _: safetensors.inspect_file(path), b'{"', magic_offset=8),
    Format(ninfer.SUFFIX, ninfer.inspect_file),
)


def inspect_artifact(path: Path, engine_path: str | None = None) -> Inspection:
    """Describes the model at the path, or raises Failed with the code artifact_invalid."""
    try:
        # A file keeps its own name: in the hub cache it is a link, and its shards are beside the link.
        path = path.resolve() if path.is_dir() else Path(os.path.realpath(path.parent), path.name)
        inspection = (_inspect_folder if path.is_dir() else _inspect_file)(path, engine_path)
    except OSError as error:
        hint = HINTS.get(error.errno or 0, NAME_A_MODEL)
        raise invalid(error.filename or path, f"cannot be read: {error.strerror}", hint) from error
    provenance = inspection.provenance | hub_cache.provenance(Path(inspection.path))
    return msgspec.structs.replace(inspection, provenance=provenance)


def _inspect_file(path: Path, engine_path: str | None) -> Inspection:
    file, size = open_weights(path)
    with file:
        head = file.read(64)
    by_magic = [each for each in FORMATS if each.magic and head.startswith(each.magic, each.magic_offset)]
    by_suffix = [each for each in FORMATS if each.suffix == path.suffix.lower()]
    # A format whose first bytes we do not know may begin like another.
    matches = [each for each in by_suffix if not each.magic] or by_magic or by_suffix
    if not matches:
        problem = (
            f"is not a model in a known format ({_suffixes()}); its {size:,} bytes begin with {head[:8]!r}"
        )
        raise invalid(path, problem, NAME_A_MODEL)
    return matches[0].inspect(path, engine_path)


def _inspect_folder(folder: Path, engine_path: str | None) -> Inspection:
    if hub_cache.is_repository(folder):
        folder = hub_cache.choose_snapshot(folder)
    # macOS leaves a hidden ._NAME beside every file that it copies to a foreign disk.
    files = sorted(file for file in folder.iterdir() if not file.name.startswith("."))
    nested = []
    if hub_cache.provenance(folder):
        # GGUF repositories keep each split quantisation in a folder of its own.
        nested = sorted(folder.glob("*/[!.]*"))
        for file in files + nested:  # a lost tokenizer stops an engine as surely as a lost shard
            require_target(file)
    if any(file.name.lower().endswith((safetensors.SUFFIX, safetensors.INDEX_SUFFIX)) for file in files):
        return safetensors.inspect_folder(folder, files)
    return _inspect_file(_only_model(folder, files + nested), engine_path)


def _only_model(folder: Path, files: list[Path]) -> Path:
    # Safetensors that are left over here are in a subfolder: one part of a model, not the whole.
    suffixes = {each.suffix for each in FORMATS} - {safetensors.SUFFIX}
    weights = [file for file in files if file.suffix.lower() in suffixes]
    # A vision projector comes with a model; it is not a second one.
    weights = [file for file in weights if "mmproj" not in file.name.lower()] or weights
    models = {
        (file.parent, SHARD_NAME.sub(r"\g<stem>-\g<count>", file.name)): file for file in reversed(weights)
    }
    if not models:
        raise invalid(folder, f"holds no weights ({_suffixes()})", NAME_A_MODEL)
    if len(models) > 1:
        names = listed(sorted(str(file.relative_to(folder)) for file in models.values()))
        raise invalid(folder, f"holds {len(models):,} models: {names}", "Name one of them.")
    return models.popitem()[1]


def _suffixes() -> str:
    return ", ".join(each.suffix for each in FORMATS)
