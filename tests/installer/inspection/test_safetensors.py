import json

import msgspec
import pytest
from safetensors import safe_open

from nemoclaw.installer.inspection import ModelFeatures, inspect_artifact
from nemoclaw.installer.inspection.safetensors import DTYPE_BITS
from tests.installer.inspection.artifacts import entry, refusal, write_safetensors, write_shard

FIRST, SECOND = "model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"
INDEX = "model.safetensors.index.json"
TWICE = b'{"a": %s, "a": %s}' % ((json.dumps(entry(0, 4)).encode(),) * 2)


def write_index(folder, **weight_map):
    (folder / INDEX).write_text(json.dumps({"metadata": {"total_size": 1}, "weight_map": weight_map}))


@pytest.fixture
def model(tmp_path):
    write_shard(tmp_path / FIRST, "a", "b")
    write_shard(tmp_path / SECOND, "c")
    write_index(tmp_path, a=FIRST, b=FIRST, c=SECOND)
    return tmp_path


def test_a_file_is_described_in_the_contracts_words(tmp_path):
    header = {
        "__metadata__": {"format": "pt", "note": "data_offsets"},
        "b": entry(8, 12, "F32", []),
        "empty": entry(8, 8, "F32", [0, 3]),
        "a": entry(0, 8, "BF16", [2, 2]),
    }
    path = write_safetensors(tmp_path / "one.safetensors", header, 12)
    found = inspect_artifact(path)
    assert msgspec.json.decode(msgspec.json.encode(found)) == {
        "path": str(path),
        "valid": True,
        "compatibility": None,
        "format": "safetensors",
        "containerVersion": None,
        "architecture": None,
        "trainedContext": None,
        "fileCount": 1,
        "fileBytes": path.stat().st_size,
        "payloadBytes": 12,
        "tensorBytes": 12,
        "resourceBytes": 0,
        "tensorCount": 3,
        "resourceCount": 0,
        "weightFormats": ["bf16", "f32"],
        "components": [],
        "modelFeatures": {"vision": False, "mtp": False, "dflash": False, "dflash2": False},
        "metadata": header["__metadata__"],
        "provenance": {},
    }
    estimate = msgspec.to_builtins(found.memory_estimate())
    assert estimate.pop("reason")
    assert estimate == {"encodedTensorBytes": 12, "encodedResourceBytes": 0, "runtimeVramAvailable": False}


@pytest.mark.parametrize(("dtype", "bits"), DTYPE_BITS.items())
def test_each_type_has_the_size_that_the_library_gives_it(tmp_path, dtype, bits):
    path = write_safetensors(tmp_path / "x.safetensors", {"a": entry(0, bits, dtype, [8])}, bits)
    with safe_open(path, "numpy") as file:
        assert file.keys() == ["a"]
    assert inspect_artifact(path).tensor_bytes == bits


@pytest.mark.parametrize(
    ("header", "payload_bytes", "says"),
    [
        ({"a": entry(0, 8)}, 7, "'a' ends at byte 8 of a payload of 7"),
        ({"a": entry(0, 8), "b": entry(4, 12)}, 12, "'b' starts at byte 4 and overlaps 'a', which ends at 8"),
        ({"a": entry(0, 4), "b": entry(8, 12)}, 12, "'b' starts at byte 8, not 4"),
        ({"a": entry(4, 8)}, 8, "'a' starts at byte 4, not 0"),
        ({"a": entry(0, 4)}, 5, "cover only 4 bytes of a payload of 5"),
        ({"a": entry(0, 4, "F32", [2])}, 4, "'a' spans 4 bytes, but F32 [2] takes 8 bytes"),
        ({"a": entry(0, 2, "F4", [3])}, 2, "takes 12 bits"),
        ({"a": entry(4, 0, shape=[4])}, 4, "'a' spans -4 bytes"),
        ({"a": entry(0, 4, shape=[-2, -2])}, 4, "'a' is malformed"),
        ({"a": entry(0, 4, "F7")}, 4, "unknown type 'F7'"),
        ({"\x1b[2J\n": entry(0, 8)}, 7, r"'\x1b[2J\n'"),
        ({"__metadata__": {"n": 1}, "a": entry(0, 4)}, 4, "JSON cannot be read"),
        (TWICE, 4, "'a' appears twice"),
        (b'{"\xff": 1}', 0, "JSON cannot be read"),
        ([], 0, "JSON cannot be read"),
        ({}, 0, "holds no tensors"),
    ],
)
def test_a_broken_file_is_refused_by_name(tmp_path, header, payload_bytes, says):
    message = refusal(write_safetensors(tmp_path / "x.safetensors", header, payload_bytes))
    assert "x.safetensors: " in message
    assert says in message


@pytest.mark.parametrize("indexed", [True, False])
def test_shards_are_summed_and_second_copies_are_not(model, indexed):
    write_shard(model / "consolidated.safetensors", "a", "b", "c")
    (model / f"._{FIRST}").write_bytes(b"Finder's notes")
    if not indexed:
        (model / INDEX).unlink()
    found = inspect_artifact(model)
    assert (found.file_count, found.tensor_count, found.tensor_bytes) == (2, 3, 12)
    assert found.file_bytes == (model / FIRST).stat().st_size + (model / SECOND).stat().st_size


@pytest.mark.parametrize(
    ("indexed", "damage", "says"),
    [
        (True, lambda at: (at / SECOND).unlink(), f"lacks 1 of its 2 shards: '{SECOND}'"),
        (False, lambda at: (at / FIRST).unlink(), f"lacks 1 of its 2 shards: '{FIRST}'"),
        (True, lambda at: write_shard(at / FIRST, "a"), f"lacks tensors that {INDEX} puts in it: 'b'"),
        (True, lambda at: write_shard(at / SECOND, "c", "a"), "does not put in it: 'a'"),
        (False, lambda at: write_shard(at / SECOND, "c", "a"), f"'a' is also in {FIRST}"),
        (True, lambda at: write_index(at, a=f"../{at.name}/{FIRST}"), "not a file within its folder"),
        (True, lambda at: write_index(at, a=str(at / FIRST)), "not a file within its folder"),
        (True, lambda at: write_index(at, a="a\0"), "not a file within its folder"),
        (True, write_index, "holds no tensors"),
        (True, lambda at: (at / INDEX).write_text("{}"), "weight_map"),
        (True, lambda at: (at / "config.json").write_text('{"a":'), "config.json: its JSON cannot be read"),
        (True, lambda at: (at / "config.json").write_text("[]"), "config.json: its JSON cannot be read"),
        (False, lambda at: [(at / f"{n}.safetensors.index.json").touch() for n in "ab"], "has 2 indexes"),
    ],
)
def test_a_broken_folder_is_refused(model, indexed, damage, says):
    if not indexed:
        (model / INDEX).unlink()
    damage(model)
    assert says in refusal(model)


def test_the_configuration_gives_architecture_context_and_components(model):
    config = {
        "model_type": "qwen3_5",
        "transformers_version": "5.0",
        "time_step_limit": [0.0, float("inf")],
        "text_config": {"max_position_embeddings": 262144, "mtp_num_hidden_layers": 1},
        "vision_config": {"depth": 27},
    }
    (model / "config.json").write_text(json.dumps(config), encoding="utf-8-sig")
    found = inspect_artifact(model)
    assert (found.architecture, found.trained_context) == ("qwen3_5", 262144)
    assert [part.name for part in found.components] == ["text", "vision", "mtp"]
    assert found.model_features == ModelFeatures(vision=True, mtp=True)
    assert found.provenance == {"transformers_version": "5.0"}
    assert found.metadata["time_step_limit"] == [0.0, "Infinity"]


def test_metadata_stays_small_and_printable_whatever_the_configuration_holds(model):
    config = {
        "model_type": "\ud800",
        "max_position_embeddings": "long",
        "quantization_config": {"quant_method": "modelopt", "ignore": ["layer"] * 50_000},
        **{f"note{n}": ["x" * 1000] * 10 for n in range(300)},
    }
    (model / "config.json").write_text(json.dumps(config))
    found = inspect_artifact(model)
    assert found.trained_context is None
    assert found.metadata["quantization_config"] == {"quant_method": "modelopt", "ignore": "(50,000 items)"}
    assert len(msgspec.json.encode(found)) < 140_000
