"""Reads safetensors: one file, or a folder of shards with its index and configuration."""

# The safetensors library is not used: safe_open imports a framework (numpy at the least, 75 ms), and maps the
# whole file under either backend, so a shard larger than the memory cap raises MemoryError.

import codecs
import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from math import prod
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec

from nemoclaw.installer.inspection.files import (
    UPGRADE,
    invalid,
    listed,
    open_file,
    open_weights,
    quoted,
    require_shards,
    shards_of,
)
from nemoclaw.installer.inspection.result import Component, Inspection, ModelFeatures, bounded, positive, text
from nemoclaw.installer.inspection.tensors import Range, Shard, check_ranges, claim_names, totals
from nemoclaw.records import MALFORMED

SUFFIX = ".safetensors"
INDEX_SUFFIX = ".safetensors.index.json"

# A decoded value costs far more than its text, so both are limited.
MAX_JSON_BYTES = 64_000_000
MAX_JSON_VALUES = 1_000_000
MAX_SHARDS = 10_000

DTYPE_BITS = {
    dtype: bits
    for bits, dtypes in {
        4: "F4",
        6: "F6_E2M3 F6_E3M2",
        8: "BOOL U8 I8 F8_E5M2 F8_E4M3 F8_E8M0 F8_E4M3FNUZ F8_E5M2FNUZ",
        16: "I16 U16 F16 BF16",
        32: "I32 U32 F32",
        64: "I64 U64 F64 C64",
    }.items()
    for dtype in dtypes.split()
}
CONTEXT_KEYS = ("max_position_embeddings", "n_positions", "max_seq_len", "max_sequence_length", "seq_length")
MTP_KEYS = ("num_nextn_predict_layers", "mtp_num_hidden_layers")
PROVENANCE_KEYS = ("_name_or_path", "transformers_version")

T = TypeVar("T")
Count = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]


class _Tensor(msgspec.Struct, frozen=True, gc=False):
    dtype: str
    shape: Annotated[tuple[Count, ...], msgspec.Meta(max_length=64)]
    data_offsets: tuple[Count, Count]


class _Index(msgspec.Struct, frozen=True):
    # Its metadata.total_size is not compared: no engine reads it, and converters leave it stale.
    weight_map: dict[str, str]


class _Header(msgspec.Struct, frozen=True):
    shard: Shard
    names: list[str]
    metadata: dict[str, object]


_decode_tensor = msgspec.json.Decoder(_Tensor).decode


def inspect_file(path: Path) -> Inspection:
    header = _read_header(path)
    return _describe(path, [header.shard], header.metadata, config={})


def inspect_folder(folder: Path, files: Sequence[Path]) -> Inspection:
    index = _choose_index(folder, files)
    indexed = _read_index(index) if index else {}
    paths = sorted(indexed) if index else _unindexed_shards(files)

    shards: list[Shard] = []
    metadata: dict[str, object] = {}
    owners: dict[str, Path] = {}
    for path in paths:
        header = _read_header(path)
        if index:
            _require_agreement(path, set(header.names), index, set(indexed[path]))
        else:
            claim_names(path, header.names, owners)
        shards.append(header.shard)
        metadata = metadata or header.metadata

    config = folder / "config.json"
    return _describe(folder, shards, metadata, _read_json(config, _decode_config) if config in files else {})


def _read_header(path: Path) -> _Header:
    file, size = open_weights(path)
    with file:
        length = int.from_bytes(file.read(8), "little")
        if size < 8 + length:
            raise invalid(path, f"its header needs {8 + length:,} bytes, but the file has {size:,}")
        _require_size(path, length)
        entries, metadata = _parse(path, file.read(length), lambda data: _decode_header(path, data))

    ranges: list[Range] = []
    dtypes = set()
    for name, entry in entries.items():
        try:
            tensor = _decode_tensor(entry)
        except MALFORMED as error:
            raise invalid(path, f"tensor {quoted(name)} is malformed: {error}") from error
        if tensor.dtype not in DTYPE_BITS:
            raise invalid(path, f"tensor {quoted(name)} has the unknown type {quoted(tensor.dtype)}", UPGRADE)
        start, end = tensor.data_offsets
        bits = prod(tensor.shape) * DTYPE_BITS[tensor.dtype]
        if bits != 8 * (end - start):
            needed = f"{bits:,} bits" if bits % 8 else f"{bits // 8:,} bytes"
            problem = f"spans {end - start:,} bytes, but {tensor.dtype} {list(tensor.shape)} takes {needed}"
            raise invalid(path, f"tensor {quoted(name)} {problem}")
        ranges.append((start, end, name))
        dtypes.add(tensor.dtype)

    payload_bytes = size - 8 - length
    tensor_bytes = check_ranges(path, ranges, payload_bytes)
    if tensor_bytes != payload_bytes:
        raise invalid(
            path, f"its tensors cover only {tensor_bytes:,} bytes of a payload of {payload_bytes:,}"
        )
    shard = Shard(size, payload_bytes, tensor_bytes, len(ranges), frozenset(dtypes))
    return _Header(shard, list(entries), metadata)


def _decode_header(path: Path, data: bytes) -> tuple[dict[str, msgspec.Raw], dict[str, object]]:
    entries = msgspec.json.decode(data, type=dict[str, msgspec.Raw])
    metadata = msgspec.json.decode(entries.pop("__metadata__", b"null"), type=dict[str, str] | None)
    # A dict hides a repeated name. Counting is cheap; the slow parser only says which name it is.
    if data.count(b'"data_offsets"') > len(entries):
        claim_names(path, [name for name, _ in json.loads(data, object_pairs_hook=list)], {})
    return entries, bounded(metadata or {})


def _choose_index(folder: Path, files: Sequence[Path]) -> Path | None:
    indexes = [file for file in files if file.name.lower().endswith(INDEX_SUFFIX)]
    if (usual := folder / f"model{INDEX_SUFFIX}") in indexes:
        return usual
    if len(indexes) > 1:
        names = listed([index.name for index in indexes])
        raise invalid(folder, f"has {len(indexes)} indexes: {names}", "Keep one model in each folder.")
    return indexes[0] if indexes else None


def _read_index(index: Path) -> dict[Path, list[str]]:
    """The tensor names that the index gives each shard."""
    weight_map = _read_json(index, msgspec.json.Decoder(_Index).decode).weight_map
    if (count := len(set(weight_map.values()))) > MAX_SHARDS:
        raise invalid(index, f"names {count:,} shards; the limit is {MAX_SHARDS:,}")
    names = defaultdict(list)
    for name, shard in weight_map.items():
        names[shard].append(name)
    for shard in names:
        if not shard.isprintable() or any(part in ("", ".", "..") for part in shard.split("/")):
            raise invalid(index, f"names the shard {quoted(shard)}, which is not a file within its folder")
    indexed = {index.parent / shard: tensors for shard, tensors in names.items()}
    require_shards(index.parent, sorted(indexed))
    return indexed


def _unindexed_shards(files: Sequence[Path]) -> list[Path]:
    weights = [file for file in files if file.suffix.lower() == SUFFIX]
    # Mistral's repositories hold every weight a second time, in consolidated.safetensors.
    weights = [file for file in weights if not file.name.startswith("consolidated")] or weights
    shards: set[Path] = set()
    for file in weights:
        if file not in shards:
            series = shards_of(file)
            require_shards(file.parent, series)
            shards.update(series)
    return sorted(shards)


def _require_agreement(shard: Path, held: set[str], index: Path, promised: set[str]) -> None:
    for names, problem in (
        (promised - held, f"lacks tensors that {index.name} puts in it"),
        (held - promised, f"holds tensors that {index.name} does not put in it"),
    ):
        if names:
            hint = "Download the model again: its files are not all from one revision."
            raise invalid(shard, f"{problem}: {listed(sorted(names))}", hint)


def _decode_config(data: bytes) -> dict[str, object]:
    # Mamba configurations hold a bare Infinity, which only Python's own parser takes.
    return msgspec.convert(json.loads(data, parse_constant=str), dict[str, object])


def _read_json(path: Path, decode: Callable[[bytes], T]) -> T:
    file, size = open_file(path)
    with file:
        _require_size(path, size)
        return _parse(path, file.read(size).removeprefix(codecs.BOM_UTF8), decode)


def _require_size(path: Path, size: int) -> None:
    if size > MAX_JSON_BYTES:
        raise invalid(path, f"its JSON takes {size:,} bytes; the limit is {MAX_JSON_BYTES:,}")


def _parse(path: Path, data: bytes, decode: Callable[[bytes], T]) -> T:
    values = sum(map(data.count, b",[{"))
    if values > MAX_JSON_VALUES:
        raise invalid(path, f"its JSON holds about {values:,} values; the limit is {MAX_JSON_VALUES:,}")
    try:
        return decode(data)
    except RecursionError as error:
        raise invalid(path, "its JSON is nested too deeply") from error
    except (msgspec.DecodeError, ValueError) as error:
        raise invalid(path, f"its JSON cannot be read: {error}") from error


def _describe(
    path: Path, shards: Sequence[Shard], metadata: dict[str, object], config: dict[str, object]
) -> Inspection:
    sections = {name: config.get(f"{name}_config") for name in ("text", "vision", "audio")}
    parts = {name: section for name, section in sections.items() if isinstance(section, dict)}
    if config:
        parts = {"text": config, **parts}
    language = config | parts.get("text", {})
    if mtp := {key: language[key] for key in MTP_KEYS if positive(language.get(key))}:
        parts["mtp"] = mtp
    components = tuple(Component(name, bounded(part)) for name, part in parts.items())
    return Inspection(
        path=str(path),
        format="safetensors",
        architecture=text(config.get("model_type")),
        trained_context=next(filter(None, (positive(language.get(key)) for key in CONTEXT_KEYS)), None),
        components=components,
        model_features=ModelFeatures.of(components),
        metadata=bounded(metadata | config),
        provenance=bounded({key: config[key] for key in PROVENANCE_KEYS if key in config}),
        **totals(path, shards),
    )
