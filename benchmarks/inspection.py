"""Inspects a sparse 350 GB mixture-of-experts model of 113 shards in a fresh process (Linux)."""

import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from math import prod
from pathlib import Path

from benchmarks._memory import PEAK_BYTES
from tests.user import User

SHARDS = 113
LAYERS, EXPERTS, HIDDEN, EXPERT_WIDTH = 61, 384, 4864, 1024

INSPECT = f"""
import json, pathlib, sys, time
from nemoclaw.installer.inspection import inspect_artifact

def bytes_read():
    return int(pathlib.Path("/proc/self/io").read_text().split("rchar:")[1].split()[0])

before = bytes_read()
found = inspect_artifact(pathlib.Path(sys.argv[1]))
read = bytes_read() - before
peak = {PEAK_BYTES}
print(json.dumps([found.file_bytes, found.tensor_count, read, peak, time.process_time()]))
"""


def tensors() -> Iterator[tuple[str, str, list[int], int]]:
    """Name, type, shape and element size: FP8 experts, each matrix with its block scales."""
    for layer in range(LAYERS):
        for expert in range(EXPERTS):
            for matrix in ("gate_proj", "up_proj", "down_proj"):
                name = f"model.layers.{layer}.mlp.experts.{expert}.{matrix}"
                yield f"{name}.weight", "F8_E4M3", [EXPERT_WIDTH, HIDDEN], 1
                yield f"{name}.weight_scale_inv", "F32", [EXPERT_WIDTH // 128, HIDDEN // 128], 4


def write_model(folder: Path) -> int:
    """Returns the bytes that are not payload."""
    everything = list(tensors())
    weight_map = {}
    header_bytes = 0
    for number in range(SHARDS):
        shard = folder / f"model-{number + 1:05}-of-{SHARDS:05}.safetensors"
        entries, end = {}, 0
        for name, dtype, shape, width in everything[number::SHARDS]:
            start, end = end, end + prod(shape) * width
            entries[name] = {"dtype": dtype, "shape": shape, "data_offsets": [start, end]}
            weight_map[name] = shard.name
        header = json.dumps(entries, separators=(",", ":")).encode()
        with shard.open("wb") as file:
            header_bytes += file.write(len(header).to_bytes(8, "little") + header)
            file.truncate(file.tell() + end)
    index = json.dumps({"weight_map": weight_map}, indent=2, sort_keys=True)
    return header_bytes + (folder / "model.safetensors.index.json").write_text(index)


def run_command(folder: str) -> tuple[float, int]:
    user = User(Path(folder, ".user"))
    started = time.perf_counter()
    with closing(user), user.popen("inspect", folder, "--json", stdout=subprocess.DEVNULL) as process:
        peak_kib = 0
        while process.poll() is None:  # rusage would count the memory of this process, from before the exec
            found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak_kib = int(found[1]) if found else peak_kib
            time.sleep(0.005)
        assert process.returncode == 0
        return time.perf_counter() - started, peak_kib


def run() -> list[tuple[str, float, str]]:
    with tempfile.TemporaryDirectory() as folder:
        header_bytes = write_model(Path(folder))
        started = time.perf_counter()
        output = subprocess.check_output([sys.executable, "-c", INSPECT, folder])
        seconds = time.perf_counter() - started
        command_seconds, command_peak_kib = run_command(folder)
    file_bytes, tensor_count, read, peak, cpu_seconds = json.loads(output)
    model = f"inspect {file_bytes / 1e9:.0f} GB, {SHARDS} shards, {tensor_count:,} tensors"
    return [
        (f"{model}: seconds", seconds, "under 1"),
        (f"{model}: CPU seconds", cpu_seconds, "under 1"),
        (f"{model}: peak MB", peak / 1e6, "under 100"),
        (f"{model}: MB read", read / 1e6, f"{header_bytes / 1e6:.2f}, the headers and the index"),
        (f"{model}: seconds for the command, with its probe", command_seconds, "under 1"),
        (f"{model}: peak MB for the command", command_peak_kib * 1024 / 1e6, "under 100"),
    ]
