"""Parses and checks the header of one GGUF file, version 2 or 3."""

# The gguf library is not used: its reader maps the whole file and makes numpy arrays for every token, which
# takes over 2 s and 200 MB for the starter model's small vocabulary, and it does not check for overlaps.

import os
import struct
from math import prod
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from nemoclaw.installer.inspection.files import UPGRADE, invalid, open_weights, quoted
from nemoclaw.installer.inspection.result import MAX_ITEMS, MAX_TEXT, left_out
from nemoclaw.installer.inspection.tensors import Range, Shard, check_ranges

MAGIC = b"GGUF"
WINDOW_BYTES = 32 * 1024

# Each is several times what the largest models need.
MAX_KEYS = 10_000
MAX_TENSORS = 100_000
MAX_ARRAY_STRINGS = 4_000_000
MAX_NAME_BYTES = 256
MAX_DIMENSIONS = 4  # ggml's own limit

STRING, ARRAY, UINT32 = 8, 9, 4
SCALARS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}

# ggml's type number: name, elements in a block, bytes in a block.
TENSOR_TYPES = {
    0: ("F32", 1, 4),
    1: ("F16", 1, 2),
    2: ("Q4_0", 32, 18),
    3: ("Q4_1", 32, 20),
    6: ("Q5_0", 32, 22),
    7: ("Q5_1", 32, 24),
    8: ("Q8_0", 32, 34),
    9: ("Q8_1", 32, 40),
    10: ("Q2_K", 256, 84),
    11: ("Q3_K", 256, 110),
    12: ("Q4_K", 256, 144),
    13: ("Q5_K", 256, 176),
    14: ("Q6_K", 256, 210),
    15: ("Q8_K", 256, 292),
    16: ("IQ2_XXS", 256, 66),
    17: ("IQ2_XS", 256, 74),
    18: ("IQ3_XXS", 256, 98),
    19: ("IQ1_S", 256, 50),
    20: ("IQ4_NL", 32, 18),
    21: ("IQ3_S", 256, 110),
    22: ("IQ2_S", 256, 82),
    23: ("IQ4_XS", 256, 136),
    24: ("I8", 1, 1),
    25: ("I16", 1, 2),
    26: ("I32", 1, 4),
    27: ("I64", 1, 8),
    28: ("F64", 1, 8),
    29: ("IQ1_M", 256, 56),
    30: ("BF16", 1, 2),
    34: ("TQ1_0", 256, 54),
    35: ("TQ2_0", 256, 66),
    39: ("MXFP4", 32, 17),
    40: ("NVFP4", 64, 36),
    41: ("Q1_0", 128, 18),
}


class Header(msgspec.Struct, frozen=True):
    version: int
    metadata: dict[str, object]
    names: list[str]
    shard: Shard


def read_header(path: Path) -> Header:
    file, size = open_weights(path)
    with file:
        reader = _Reader(path, file, size)
        version = _read_version(reader)
        tensor_count = reader.count("Q", MAX_TENSORS, "tensors")
        metadata = _read_metadata(reader)
        tensors = [_read_tensor(reader) for _ in range(tensor_count)]

    alignment = metadata.get("general.alignment", 32)
    if type(alignment) is not int or alignment < 1 or alignment.bit_count() != 1:
        raise invalid(path, f"its general.alignment is {quoted(str(alignment))}, not a power of two")
    payload_bytes = max(0, size - reader.position - -reader.position % alignment)
    # The specification allows gaps between tensors, but llama.cpp loads no file that has one.
    ranges = [span for span, _ in tensors]
    tensor_bytes = check_ranges(path, ranges, payload_bytes, alignment)
    shard = Shard(size, payload_bytes, tensor_bytes, tensor_count, frozenset(kind for _, kind in tensors))
    return Header(version, metadata, [name for _, _, name in ranges], shard)


class _Reader:
    """Walks through a header with a small window of it in memory, never past the end of the file."""

    def __init__(self, path: Path, file: BinaryIO, size: int) -> None:
        self.path = path
        self.position = 0
        self._file = file
        self._size = size
        self._window = b""
        self._window_start = 0
        self._strings = 0

    def unpack(self, layout: str) -> tuple[Any, ...]:
        offset = self._load(struct.calcsize(f"<{layout}"))
        self.skip(struct.calcsize(f"<{layout}"))
        return struct.unpack_from(f"<{layout}", self._window, offset)

    def count(self, layout: str, limit: int, what: str) -> int:
        count: int = self.unpack(layout)[0]
        if count > limit:
            raise invalid(self.path, f"its header claims {count:,} {what}; the limit is {limit:,}")
        return count

    def name(self) -> str:
        (name,) = self.unpack(f"{self.count('Q', MAX_NAME_BYTES, 'bytes for a name')}s")
        try:
            return str(name, "utf-8")
        except UnicodeDecodeError as error:
            raise invalid(self.path, f"the name that ends at byte {self.position:,} is not UTF-8") from error

    def skip(self, length: int) -> None:
        self._require(self.position + length, self._size)
        self.position += length

    def skip_strings(self, count: int) -> None:
        self._strings += count
        if self._strings > MAX_ARRAY_STRINGS:
            problem = f"its header claims {self._strings:,} strings; the limit is {MAX_ARRAY_STRINGS:,}"
            raise invalid(self.path, problem)
        # Nearly all of an inspection's time is spent here, on the vocabulary.
        length_at = struct.Struct("<Q").unpack_from
        while count:
            start = offset = self._load(8)
            window, last = self._window, len(self._window) - 8
            while count and offset <= last:
                offset += 8 + length_at(window, offset)[0]
                count -= 1
            self.skip(offset - start)

    def _load(self, length: int) -> int:
        """Brings the next bytes into the window, and returns where in it they start."""
        if self.position + length > self._window_start + len(self._window):
            self._window = os.pread(self._file.fileno(), max(length, WINDOW_BYTES), self.position)
            self._window_start = self.position
            self._require(self.position + length, self.position + len(self._window))
        return self.position - self._window_start

    def _require(self, end: int, size: int) -> None:
        if end > size:
            raise invalid(self.path, f"its header needs at least {end:,} bytes, but the file has {size:,}")


def _read_version(reader: _Reader) -> int:
    magic, version = reader.unpack("4sI")
    if magic != MAGIC:
        raise invalid(reader.path, f"begins with {magic!r}, not {MAGIC!r}")
    if version in (2 << 24, 3 << 24):
        raise invalid(reader.path, "is a big-endian GGUF", "Download the little-endian file instead.")
    if version not in (2, 3):
        raise invalid(reader.path, f"is GGUF version {version:,}, not 2 or 3", "Download a version 3 file.")
    return int(version)


def _read_metadata(reader: _Reader) -> dict[str, object]:
    metadata: dict[str, object] = {}
    for _ in range(reader.count("Q", MAX_KEYS, "metadata keys")):
        key = reader.name()
        (kind,) = reader.unpack("I")
        if key in metadata:
            raise invalid(reader.path, f"the key {quoted(key)} appears twice")
        if key == "general.alignment" and kind != UINT32:
            raise invalid(reader.path, f"its general.alignment has value type {kind}, not {UINT32}")
        metadata[key] = _read_array(reader, key) if kind == ARRAY else _read_value(reader, key, kind)
    return metadata


def _read_value(reader: _Reader, key: str, kind: int) -> object:
    if kind != STRING:
        return reader.unpack(_scalar(reader, key, kind))[0]
    (length,) = reader.unpack("Q")
    if length <= MAX_TEXT:
        return reader.unpack(f"{length}s")[0].decode(errors="replace")
    reader.skip(length)
    return left_out(length, "bytes")


def _read_array(reader: _Reader, key: str) -> object:
    kind, count = reader.unpack("IQ")
    if kind == ARRAY:
        raise invalid(reader.path, f"the key {quoted(key)} nests arrays, which llama.cpp does not load")
    if kind == STRING:
        reader.skip_strings(count)
    elif count > MAX_ITEMS or key.startswith("tokenizer."):
        reader.skip(count * struct.calcsize(_scalar(reader, key, kind)))
    else:
        return list(reader.unpack(f"{count}{_scalar(reader, key, kind)}"))
    return left_out(count, "items")


def _scalar(reader: _Reader, key: str, kind: int) -> str:
    if kind not in SCALARS:
        raise invalid(reader.path, f"the key {quoted(key)} has the unknown value type {kind:,}")
    return SCALARS[kind]


def _read_tensor(reader: _Reader) -> tuple[Range, str]:
    name = reader.name()
    dimensions = reader.count("I", MAX_DIMENSIONS, f"dimensions for tensor {quoted(name)}")
    *shape, kind, start = reader.unpack(f"{dimensions}QIQ")
    if kind not in TENSOR_TYPES:
        raise invalid(reader.path, f"tensor {quoted(name)} has the unknown type {kind:,}", UPGRADE)
    type_name, block_elements, block_bytes = TENSOR_TYPES[kind]
    row = prod(shape[:1])
    if row % block_elements:
        problem = f"has rows of {row:,}, but {type_name} comes in blocks of {block_elements}"
        raise invalid(reader.path, f"tensor {quoted(name)} {problem}")
    return (start, start + prod(shape) // block_elements * block_bytes, name), type_name
