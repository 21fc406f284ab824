"""Small model files for the tests, written byte by byte so that they can be wrong."""

import json
import struct

import pytest

from nemoclaw.errors import Failed
from nemoclaw.installer.inspection import inspect_artifact


def refusal(path):
    with pytest.raises(Failed) as caught:
        inspect_artifact(path)
    assert caught.value.code == "artifact_invalid"
    assert caught.value.message.isprintable()
    assert caught.value.hint
    return caught.value.message


def write_sparse(path, head, size):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(head)
        file.truncate(size)
    return path


def entry(start, end, dtype="U8", shape=None):
    return {"dtype": dtype, "shape": [end - start] if shape is None else shape, "data_offsets": [start, end]}


def write_safetensors(path, header, payload_bytes):
    header = header if isinstance(header, bytes) else json.dumps(header).encode()
    return write_sparse(path, struct.pack("<Q", len(header)) + header, 8 + len(header) + payload_bytes)


def write_shard(path, *names):
    header = {name: entry(4 * at, 4 * at + 4) for at, name in enumerate(names)}
    return write_safetensors(path, header, 4 * len(names))


def string(value):
    value = value.encode() if isinstance(value, str) else value
    return struct.pack("<Q", len(value)) + value


def key(name, kind, layout, *values):
    return string(name) + struct.pack(f"<I{layout}", kind, *values)


def tensor(name, start, shape=(8,), kind=0):
    return string(name) + struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, kind, start)


def gguf_head(keys=(), tensors=(), version=3):
    return b"GGUF" + struct.pack("<IQQ", version, len(tensors), len(keys)) + b"".join([*keys, *tensors])


def write_gguf(path, keys=(), tensors=None, payload_bytes=32, version=3):
    head = gguf_head(keys, [tensor("a", 0)] if tensors is None else tensors, version)
    return write_sparse(path, head, len(head) + -len(head) % 32 + payload_bytes)
