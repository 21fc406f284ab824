"""Headers that claim too much are refused within 256 MiB of address space and a few seconds of CPU."""

import json
import struct
import subprocess
import sys

import pytest

from tests.installer.inspection.artifacts import entry, gguf_head, key, tensor, write_sparse

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")

CAPPED = """
import pathlib, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (256 << 20, 256 << 20))
resource.setrlimit(resource.RLIMIT_CPU, (5, 5))
from nemoclaw.errors import Failed
from nemoclaw.installer.inspection import inspect_artifact
try:
    print("valid", inspect_artifact(pathlib.Path(sys.argv[1])).tensor_bytes)
except Failed as error:
    print(error.code, error.message)
"""
TB = 10**12


def inspect_capped(path):
    return subprocess.check_output([sys.executable, "-c", CAPPED, path], text=True)


def framed(header):
    return struct.pack("<Q", len(header)) + header


HEADS = {
    "its JSON takes 500,000,000,000 bytes": lambda: struct.pack("<Q", TB // 2) + b'{"',
    "its header needs 9,000,000,000,008 bytes": lambda: struct.pack("<Q", 9 * TB) + b'{"',
    "nested too deeply": lambda: framed(b'{"a":' + b"[" * 500_000),
    "values; the limit is": lambda: framed(b'{"a":{"shape":[' + b"9," * 5_000_000),
    "'a' is malformed": lambda: framed(json.dumps({"a": entry(0, 1, shape=[2**62] * 200_000)}).encode()),
    "1,000,000,000 tensors": lambda: b"GGUF" + struct.pack("<IQQ", 3, 10**9, 0),
    "1,000,000,000 metadata keys": lambda: b"GGUF" + struct.pack("<IQQ", 3, 0, 10**9),
    "1,000,000,000 bytes for a name": lambda: gguf_head([struct.pack("<Q", 10**9)]),
    "1,000,000,000 strings": lambda: gguf_head([key("k", 9, "IQ", 8, 10**9)]),
    "needs at least 9,000,000,000,045": lambda: gguf_head([key("k", 8, "Q", 9 * TB)]),
    "needs at least 4,000,000,000,049": lambda: gguf_head([key("k", 9, "IQ", 6, TB)]),
    "nests arrays": lambda: gguf_head([key("k", 9, "") + struct.pack("<IQ", 9, 1) * 100_000]),
}


@pytest.mark.parametrize("says", HEADS)
def test_an_absurd_header_is_refused(tmp_path, says):
    answer = inspect_capped(write_sparse(tmp_path / "blob", HEADS[says](), TB))
    assert answer.startswith("artifact_invalid")
    assert says in answer


def test_an_index_of_endless_shards_is_refused(tmp_path):
    index = {"weight_map": {str(number): str(number) for number in range(500_000)}}
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps(index))
    assert "names 500,000 shards" in inspect_capped(tmp_path)


@pytest.mark.parametrize(
    "head",
    [framed(json.dumps({"a": entry(0, TB)}).encode()), gguf_head([], [tensor("aligned!", 0, [TB // 4])])],
    ids=["safetensors", "gguf"],
)
def test_a_terabyte_of_payload_is_never_read_or_mapped(tmp_path, head):
    assert inspect_capped(write_sparse(tmp_path / "blob", head, len(head) + TB)) == f"valid {TB}\n"
