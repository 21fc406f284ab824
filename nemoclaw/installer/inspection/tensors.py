"""The rules that tensors obey in every format: one name each, inside the file, and one after another."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TypedDict

import msgspec

from nemoclaw.installer.inspection.files import invalid, quoted

# Start and end within the payload, and name. A plain tuple: a large model has 100,000 to sort.
Range = tuple[int, int, str]


class Shard(msgspec.Struct, frozen=True):
    """One weight file whose ranges have been checked."""

    file_bytes: int
    payload_bytes: int
    tensor_bytes: int
    tensor_count: int
    weight_formats: frozenset[str]


class Totals(TypedDict):
    file_count: int
    file_bytes: int
    payload_bytes: int
    tensor_bytes: int
    tensor_count: int
    weight_formats: tuple[str, ...]


def check_ranges(path: Path, ranges: list[Range], payload_bytes: int, alignment: int = 1) -> int:
    """Requires each tensor to start at the first aligned byte after the last; returns their total size."""
    total, previous_end, previous = 0, 0, "the header"
    for start, end, name in sorted(ranges):
        expected = previous_end + -previous_end % alignment
        if end > payload_bytes:
            problem = (
                f"ends at byte {end:,} of a payload of {payload_bytes:,}: the file is cut short or corrupt"
            )
        elif start < previous_end:
            problem = (
                f"starts at byte {start:,} and overlaps {quoted(previous)}, which ends at {previous_end:,}"
            )
        elif start != expected:
            problem = f"starts at byte {start:,}, not {expected:,}: a gap or wrong padding comes before it"
        else:
            total, previous_end, previous = total + end - start, end, name
            continue
        raise invalid(path, f"tensor {quoted(name)} {problem}")
    return total


def claim_names(path: Path, names: Collection[str], owners: dict[str, Path]) -> None:
    """Records that the tensors are in this file, unless one is already somewhere."""
    for name in names:
        if name in owners:
            where = "appears twice" if owners[name] == path else f"is also in {owners[name].name}"
            raise invalid(
                path, f"tensor {quoted(name)} {where}", "Download the model again, into an empty folder."
            )
        owners[name] = path


def totals(model: Path, shards: Sequence[Shard]) -> Totals:
    tensor_count = sum(shard.tensor_count for shard in shards)
    if tensor_count == 0:
        raise invalid(model, "holds no tensors", "Name a file or folder with the model's weights.")
    return Totals(
        file_count=len(shards),
        file_bytes=sum(shard.file_bytes for shard in shards),
        payload_bytes=sum(shard.payload_bytes for shard in shards),
        tensor_bytes=sum(shard.tensor_bytes for shard in shards),
        tensor_count=tensor_count,
        weight_formats=tuple(sorted({name.lower() for shard in shards for name in shard.weight_formats})),
    )
