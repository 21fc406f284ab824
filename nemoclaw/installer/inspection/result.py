"""What an inspection finds, in one shape for every format: that of NInfer's inspector."""

from collections.abc import Mapping
from itertools import islice

import msgspec

MAX_TEXT = 1024
MAX_ITEMS = 64
MAX_KEYS = 256
MAX_DEPTH = 3
MAX_METADATA_BYTES = 64 * 1024


class Component(msgspec.Struct, frozen=True, rename="camel"):
    """A part that the model's configuration declares: text, vision, audio, mtp."""

    name: str
    config: dict[str, object]


class ModelFeatures(msgspec.Struct, frozen=True, rename="camel"):
    vision: bool = False
    mtp: bool = False
    dflash: bool = False
    dflash2: bool = False

    @classmethod
    def of(cls, components: tuple[Component, ...]) -> "ModelFeatures":
        return cls(**{part.name: True for part in components if part.name in cls.__struct_fields__})


class MemoryEstimate(msgspec.Struct, frozen=True, rename="camel"):
    encoded_tensor_bytes: int
    encoded_resource_bytes: int
    runtime_vram_available: bool = False
    reason: str = "Runtime VRAM also depends on the GPU, context, KV format, speculation and concurrency."


class Compatibility(msgspec.Struct, frozen=True, rename="camel"):
    """The verdict of an engine's own inspector on that build of the engine."""

    compatible_with_build: bool
    uses_nvfp4_weights: bool | None = None
    native_nvfp4_weights: bool | None = None
    reason: str | None = None


class Inspection(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    """A valid artifact. Its metadata and provenance are its own words: escape them to show them."""

    path: str
    valid: bool = True
    format: str
    container_version: int | None = None
    architecture: str | None = None
    trained_context: int | None = None
    file_count: int = 1
    file_bytes: int  # the weight files, whole
    payload_bytes: int  # the same, less their headers
    tensor_bytes: int  # the same, less padding and resources
    resource_bytes: int = 0  # only NInfer keeps anything but tensors in a payload
    tensor_count: int
    resource_count: int = 0
    weight_formats: tuple[str, ...]
    components: tuple[Component, ...]
    model_features: ModelFeatures
    metadata: dict[str, object]
    provenance: dict[str, object]
    compatibility: Compatibility | None = None

    def memory_estimate(self) -> MemoryEstimate:
        return MemoryEstimate(self.tensor_bytes, self.resource_bytes)


def bounded(metadata: Mapping[str, object]) -> dict[str, object]:
    """The entries that fit in MAX_METADATA_BYTES, each long value replaced by its length."""
    kept, room = {}, MAX_METADATA_BYTES
    for key, value in _shortened_entries(metadata, MAX_DEPTH).items():
        cost = len(msgspec.json.encode({key: value}))
        if cost <= room:
            kept[key] = value
            room -= cost
    return kept


def left_out(count: int, unit: str) -> str:
    return f"({count:,} {unit})"


def text(value: object) -> str | None:
    """The value, if the artifact gave a text where one belongs."""
    return _shortened_text(value) if isinstance(value, str) else None


def positive(value: object) -> int | None:
    """The value, if the artifact gave a count where one belongs."""
    return value if type(value) is int and value > 0 else None


def _shortened(value: object, depth: int) -> object:
    if isinstance(value, str):
        return _shortened_text(value)
    if not isinstance(value, dict | list):
        return value
    if depth == 0 or len(value) > (MAX_KEYS if isinstance(value, dict) else MAX_ITEMS):
        return left_out(len(value), "items")
    if isinstance(value, dict):
        return _shortened_entries(value, depth - 1)
    return [_shortened(item, depth - 1) for item in value]


def _shortened_entries(entries: Mapping[str, object], depth: int) -> dict[str, object]:
    first = islice(entries.items(), MAX_KEYS)
    return {_shortened_text(key): _shortened(value, depth) for key, value in first}


def _shortened_text(value: str) -> str:
    # JSON can spell half a surrogate pair, which nothing can print.
    return (
        left_out(len(value), "characters")
        if len(value) > MAX_TEXT
        else value.encode(errors="replace").decode()
    )
