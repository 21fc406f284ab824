"""The real starter model in both formats, whole, cut and corrupted, against the formats' own libraries."""

import os
import random
from math import prod

import gguf
import pytest
from safetensors import SafetensorError, safe_open

from nemoclaw.errors import Failed
from nemoclaw.installer.inspection import inspect_artifact
from tests import assets
from tests.installer.inspection.artifacts import gguf_head, refusal, write_sparse

pytestmark = pytest.mark.engine

BYTES_PER_ELEMENT = {"BF16": 2}


def summary(found):
    return found.tensor_count, found.tensor_bytes, set(found.weight_formats)


def safetensors_summary(path):
    with safe_open(path, "numpy") as file:
        tensors = list(map(file.get_slice, file.keys()))
        size = sum(prod(each.get_shape()) * BYTES_PER_ELEMENT[each.get_dtype()] for each in tensors)
        return len(tensors), size, {each.get_dtype().lower() for each in tensors}


def gguf_summary(reader):
    tensors = reader.tensors
    return (
        len(tensors),
        sum(each.n_bytes for each in tensors),
        {each.tensor_type.name.lower() for each in tensors},
    )


def head_of(path):
    with path.open("rb") as file:
        return file.read(path.stat().st_size - inspect_artifact(path).payload_bytes)


def corruptions(head, alphabet, count):
    rng = random.Random(len(head))
    for _ in range(count):
        changed = bytearray(head)
        for _ in range(rng.choice([1, 1, 1, 4])):
            # The counts and the metadata are at the very start.
            changed[rng.randrange(rng.choice([1024, len(head)]))] = rng.choice(alphabet)
        yield changed


def verdict(path):
    try:
        return summary(inspect_artifact(path))
    except Failed as error:
        return error.code


@pytest.fixture(scope="module")
def reader():
    return gguf.GGUFReader(assets.starter_gguf())


@pytest.fixture(scope="module")
def weights():
    return assets.starter_model() / "model.safetensors"


def test_safetensors_agrees_with_its_library(weights):
    found = inspect_artifact(weights.parent)
    assert summary(found) == safetensors_summary(weights)
    assert (found.architecture, found.trained_context) == ("llama", 8192)
    assert found.file_bytes == weights.stat().st_size
    with safe_open(weights, "numpy") as file:
        assert inspect_artifact(weights).metadata == file.metadata()


def test_gguf_agrees_with_its_library(reader):
    found = inspect_artifact(assets.starter_gguf())
    assert summary(found) == gguf_summary(reader)
    assert (found.architecture, found.trained_context) == ("llama", 8192)
    assert found.file_bytes - found.payload_bytes == reader.data_offset
    assert found.metadata == {
        name: f"({len(field.data):,} items)" if len(field.types) > 1 else field.contents()
        for name, field in reader.fields.items()
        if not name.startswith("GGUF.")
    }


@pytest.mark.parametrize("suffix", [".safetensors", ".gguf"])
def test_every_cut_is_refused(tmp_path, weights, suffix):
    source = assets.starter_gguf() if suffix == ".gguf" else weights
    head, size, rng = head_of(source), source.stat().st_size, random.Random(1)
    path = write_sparse(tmp_path / f"cut{suffix}", head, size)
    assert verdict(path) == summary(inspect_artifact(source))
    cuts = [*range(64), *rng.sample(range(len(head)), 40), len(head), *rng.sample(range(size), 20), size - 1]
    for cut in sorted(cuts, reverse=True):
        os.truncate(path, cut)
        assert path.name in refusal(path)


def test_corrupt_safetensors_gets_the_librarys_verdict(tmp_path, weights):
    valid = 0
    for head in corruptions(head_of(weights), b'0123456789aF"[]{},:-\\ \0\xff', 600):
        path = write_sparse(tmp_path / "m.safetensors", head, weights.stat().st_size)
        try:
            expected = safetensors_summary(path)
            valid += 1
        except SafetensorError:
            expected = "artifact_invalid"
        assert verdict(path) == expected
    assert 0 < valid < 600


def test_corrupt_gguf_is_refused_or_read_as_the_library_reads_it(tmp_path, reader):
    # Without its vocabulary, or the library would take seconds over each case.
    keys = [field for name, field in reader.fields.items() if len(field.types) == 1 and "GGUF." not in name]
    tensors = [each.field for each in reader.tensors]
    whole = gguf_head(*([b"".join(map(bytes, field.parts)) for field in part] for part in (keys, tensors)))
    size = len(whole) + -len(whole) % 32 + len(reader.data) - int(reader.data_offset)
    valid = 0
    for head in corruptions(whole, range(256), 300):
        path = write_sparse(tmp_path / "m.gguf", head, size)
        if (found := verdict(path)) != "artifact_invalid":
            assert found == gguf_summary(gguf.GGUFReader(path))
            valid += 1
    assert 0 < valid < 300


def test_a_corrupt_vocabulary_is_refused_or_leaves_the_tensors_as_they_were(tmp_path, reader):
    verdicts = [
        verdict(write_sparse(tmp_path / "m.gguf", head, len(reader.data)))
        for head in corruptions(head_of(assets.starter_gguf()), range(256), 80)
    ]
    assert 0 < verdicts.count("artifact_invalid") < 80
    assert verdicts.count("artifact_invalid") + verdicts.count(gguf_summary(reader)) == 80
