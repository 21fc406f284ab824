"""Reads a GGUF model: one file, or every shard of a split one."""

from pathlib import Path

from nemoclaw.installer.inspection.files import invalid, require_shards, shards_of
from nemoclaw.installer.inspection.gguf_header import Header, read_header
from nemoclaw.installer.inspection.result import Component, Inspection, ModelFeatures, bounded, positive, text
from nemoclaw.installer.inspection.tensors import Shard, claim_names, totals

PROVENANCE_PREFIXES = tuple(
    f"general.{key}"
    for key in (
        "author",
        "organization",
        "quantized_by",
        "license",
        "url",
        "repo_url",
        "source.",
        "base_model.",
    )
)
MIXED_SHARDS = "Download all the shards again, and keep their names."


def inspect_file(path: Path) -> Inspection:
    first = read_header(path)
    count = positive(first.metadata.get("split.count")) or 1
    if count == 1:
        claim_names(path, first.names, {})
        return _describe(path, first, [first.shard])

    paths = shards_of(path)
    if len(paths) != count:
        problem = f"is one of {count:,} shards, but its name does not end like -00001-of-{count:05}.gguf"
        raise invalid(path, problem, MIXED_SHARDS)
    require_shards(path, paths)
    if path != paths[0]:
        first = read_header(paths[0])  # only the first shard describes the model
    return _describe(paths[0], first, _read_shards(paths, first))


def _read_shards(paths: list[Path], first: Header) -> list[Shard]:
    tensor_count = first.metadata.get("split.tensors.count")
    shards = []
    owners: dict[str, Path] = {}
    for number, path in enumerate(paths):
        header = read_header(path) if number else first
        expected = {"split.no": number, "split.count": len(paths), "split.tensors.count": tensor_count}
        for key, value in expected.items():
            if header.metadata.get(key) != value:
                raise invalid(path, f"its {key} is {header.metadata.get(key)}, not {value}", MIXED_SHARDS)
        claim_names(path, header.names, owners)
        shards.append(header.shard)
    if len(owners) != tensor_count:
        problem = f"its shards hold {len(owners):,} tensors, but split.tensors.count is {tensor_count}"
        raise invalid(paths[0], problem, MIXED_SHARDS)
    return shards


def _describe(path: Path, header: Header, shards: list[Shard]) -> Inspection:
    metadata = header.metadata
    architecture = text(metadata.get("general.architecture"))
    settings = _section(metadata, f"{architecture}.")
    parts = {
        "text": {} if architecture == "clip" else settings,  # clip is a projector, with no language model
        "vision": _section(settings, "vision."),
        "audio": _section(settings, "audio."),
        "mtp": {key: settings[key] for key in ["nextn_predict_layers"] if positive(settings.get(key))},
    }
    components = tuple(Component(name, bounded(part)) for name, part in parts.items() if part)
    return Inspection(
        path=str(path),
        format="gguf",
        container_version=header.version,
        architecture=architecture,
        trained_context=positive(settings.get("context_length")),
        components=components,
        model_features=ModelFeatures.of(components),
        metadata=bounded(metadata),
        provenance=bounded({key: metadata[key] for key in metadata if key.startswith(PROVENANCE_PREFIXES)}),
        **totals(path, shards),
    )


def _section(metadata: dict[str, object], prefix: str) -> dict[str, object]:
    return {key.removeprefix(prefix): value for key, value in metadata.items() if key.startswith(prefix)}
