import gguf
import numpy as np
import pytest

from nemoclaw.installer.inspection import ModelFeatures, inspect_artifact
from nemoclaw.installer.inspection.gguf_header import TENSOR_TYPES
from tests.installer.inspection.artifacts import key, refusal, tensor, write_gguf


@pytest.fixture
def shards(tmp_path):
    """A model of five tensors, split in three by the gguf library."""
    writer = gguf.GGUFWriter(tmp_path / "m.gguf", "llama", split_max_tensors=2)
    writer.add_context_length(4096)
    writer.add_license("mit")
    writer.add_token_list(["a", "b"])
    writer.add_token_scores([0.0, 1.0])
    writer.add_array("llama.rope.dimension_sections", [11, 10])
    writer.add_uint32("llama.vision.block_count", 2)
    for number in range(4):
        writer.add_tensor(f"t{number}", np.zeros(3, np.float32))
    writer.add_tensor("q", np.zeros((2, 34), np.uint8), raw_dtype=gguf.GGMLQuantizationType.Q8_0)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return sorted(tmp_path.iterdir())


def split_keys(number, count, tensor_count):
    return [
        key("split.no", 2, "H", number),
        key("split.count", 2, "H", count),
        key("split.tensors.count", 5, "i", tensor_count),
    ]


def test_tensor_types_are_the_librarys():
    assert {kind: (kind.name, *size) for kind, size in gguf.GGML_QUANT_SIZES.items()} == TENSOR_TYPES


@pytest.mark.parametrize("version", [2, 3])
def test_both_versions_are_read(tmp_path, version):
    path = write_gguf(tmp_path / "m.gguf", version=version)
    assert inspect_artifact(path).container_version == version


def test_any_shard_or_the_folder_gives_the_whole_model(shards):
    found = inspect_artifact(shards[0])
    assert [inspect_artifact(path) for path in (*shards, shards[0].parent)] == [found] * 4
    assert (found.file_count, found.tensor_count, found.tensor_bytes) == (3, 5, 4 * 12 + 68)
    assert found.file_bytes == sum(path.stat().st_size for path in shards)
    assert (found.architecture, found.trained_context, found.weight_formats) == (
        "llama",
        4096,
        ("f32", "q8_0"),
    )
    assert found.provenance == {"general.license": "mit"}
    assert found.model_features == ModelFeatures(vision=True)


def test_short_arrays_are_kept_but_never_the_tokenizers(shards):
    metadata = inspect_artifact(shards[0]).metadata
    assert metadata["llama.rope.dimension_sections"] == [11, 10]
    assert metadata["tokenizer.ggml.tokens"] == metadata["tokenizer.ggml.scores"] == "(2 items)"


@pytest.mark.parametrize(
    ("damage", "says"),
    [
        (lambda last: last.unlink(), "lacks 1 of its 3 shards: 'm-00003-of-00003.gguf'"),
        (lambda last: last.write_bytes(last.read_bytes()[:-40]), "00003-of-00003.gguf: tensor 'q' ends at"),
        (lambda last: write_gguf(last, split_keys(1, 3, 5)), "split.no is 1, not 2"),
        (lambda last: write_gguf(last, split_keys(2, 4, 5)), "split.count is 4, not 3"),
        (lambda last: write_gguf(last, split_keys(2, 3, 5), [tensor("t0", 0)]), "'t0' is also in m-00001"),
        (lambda last: write_gguf(last, split_keys(2, 3, 5), []), "4 tensors, but split.tensors.count is 5"),
    ],
)
def test_a_broken_shard_breaks_the_model(shards, damage, says):
    damage(shards[2])
    assert says in refusal(shards[1])


def test_a_renamed_shard_is_not_taken_for_the_whole(shards):
    assert "is one of 3 shards" in refusal(shards[0].rename(shards[0].with_name("m.gguf")))


@pytest.mark.parametrize(
    ("file", "says"),
    [
        ({"version": 1}, "version 1"),
        ({"version": 3 << 24}, "big-endian"),
        ({"payload_bytes": 31}, "'a' ends at byte 32 of a payload of 31"),
        ({"tensors": []}, "holds no tensors"),
        ({"tensors": [tensor("a", 0), tensor("b", 0)]}, "'b' starts at byte 0 and overlaps 'a'"),
        ({"tensors": [tensor("a", 0, [1]), tensor("b", 4, [1])]}, "'b' starts at byte 4, not 32"),
        ({"tensors": [tensor("a", 32)], "payload_bytes": 64}, "'a' starts at byte 32, not 0"),
        ({"tensors": [tensor("a", 0), tensor("a", 32)], "payload_bytes": 64}, "'a' appears twice"),
        ({"tensors": [tensor("a", 0, [2**62, 4])]}, "'a' ends at byte 73,786,976,294,838,206,464"),
        ({"tensors": [tensor("a", 0, [16, 2], kind=2)]}, "rows of 16, but Q4_0 comes in blocks of 32"),
        ({"tensors": [tensor("a", 0, kind=999)]}, "'a' has the unknown type 999"),
        ({"tensors": [tensor("a", 0, [1] * 5)]}, "5 dimensions for tensor 'a'"),
        ({"tensors": [tensor(b"\xff", 0)]}, "not UTF-8"),
        ({"keys": [key("k", 0, "B", 1)] * 2}, "'k' appears twice"),
        ({"keys": [key("k", 13, "B", 1)]}, "unknown value type 13"),
        ({"keys": [key("general.alignment", 4, "I", 0)]}, "not a power of two"),
        ({"keys": [key("general.alignment", 10, "Q", 32)]}, "value type 10"),
    ],
)
def test_a_broken_file_is_refused_by_name(tmp_path, file, says):
    message = refusal(write_gguf(tmp_path / "m.gguf", **file))
    assert "m.gguf: " in message
    assert says in message
