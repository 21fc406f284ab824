"""The downloader with its hashing against `curl` alone on loopback, and its memory at ten times the size."""

import hashlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks._memory import PEAK_BYTES

ROOT = Path(__file__).resolve().parent.parent
SMALL_MIB = 64
ROUNDS = 15

# Each fetch has a process of its own, so that its peak memory is its own. Imports are not timed.
FETCH = f"""
import sys, threading, time, urllib.request, urllib3
from pathlib import Path
from nemoclaw.installer.downloads.transfer import Watch, fetch
url, destination, sha256 = sys.argv[1:]
start = time.perf_counter()
fetch(url, Path(destination), sha256, None, Watch(lambda count: None, threading.Event()))
print(time.perf_counter() - start, {PEAK_BYTES})
"""


def write_sample(path: Path, mebibytes: int) -> str:
    block, hasher = os.urandom(1 << 20), hashlib.sha256()
    with path.open("wb") as file:
        for _ in range(mebibytes):
            file.write(block)
            hasher.update(block)
        os.fsync(file.fileno())
    return hasher.hexdigest()


def ours(url: str, destination: Path, sha256: str) -> tuple[float, int]:
    """Seconds and peak memory."""
    command = [sys.executable, "-c", FETCH, url, str(destination), sha256]
    output = subprocess.check_output(command, cwd=ROOT, env={**os.environ, "no_proxy": "*"}, text=True)
    destination.unlink()
    seconds, peak = output.split()
    return float(seconds), int(peak)


def curl(url: str, destination: Path) -> float:
    start = time.perf_counter()
    subprocess.run(["curl", "--silent", "--fail", "--noproxy", "*", "--output", destination, url], check=True)
    seconds = time.perf_counter() - start
    destination.unlink()
    return seconds


def run() -> list[tuple[str, float, str]]:
    with tempfile.TemporaryDirectory() as name:
        small, large, copy = (Path(name, file) for file in ("small", "large", "copy"))
        small_hash, large_hash = write_sample(small, SMALL_MIB), write_sample(large, 10 * SMALL_MIB)
        command = [sys.executable, "-m", "tests.standins.hub", f"--file={small}", f"--file={large}"]
        with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as server:
            try:
                base = server.stdout.readline().strip()
                _, small_peak = ours(f"{base}/small", copy, small_hash)
                url = f"{base}/large"
                rounds = [(curl(url, copy), *ours(url, copy, large_hash)) for _ in range(ROUNDS)]
            finally:
                server.terminate()
    speed = statistics.median(theirs / seconds for theirs, seconds, _ in rounds)
    memory = statistics.median(peak for _, _, peak in rounds) / small_peak
    return [
        ("download speed with hashing / curl alone", speed, ">= 0.9"),
        ("peak memory at 10x the size / at 1x", memory, "<= 1.1"),
    ]
