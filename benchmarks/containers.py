"""A container install on a lab host, against the link's and the engine's own time."""

import json
import statistics
import threading
import time
from contextlib import suppress

import urllib3

from tests.containers.support import Rig
from tests.lab.lab import Lab, missing
from tests.lab.namespace import wait_for

RATE, WEIGHT_BYTES, START_SECONDS = 10_000_000, 400_000_000, 5
HEALTH = "http://127.0.0.1:8000/health"
ROUNDS = 3


def healthy(host) -> bool:
    with suppress(urllib3.exceptions.HTTPError):
        return host.http(HEALTH).status == 200
    return False


def link_rate(rig: Rig) -> float:
    """What curl gets through the throttled link, whose limit counts packet headers too."""
    sample = rig.lab.folder / "sample"
    sample.write_bytes(bytes(3 * RATE))
    curl = ["curl", "--silent", "--fail", "--output", "/dev/null", "--write-out", "%{speed_download}"]
    return float(rig.host.run([*curl, rig.lab.hub.add_file(sample)]).stdout)


def own_start(rig: Rig) -> float:
    """From a bare `docker run` of the same engine until it is healthy."""
    snapshot = next(rig.host.path(".cache/huggingface/hub").glob("*/snapshots/*"))
    cache = rig.host.home / ".cache/huggingface/hub"
    model = "/".join(["/hub", *snapshot.parts[-3:]])
    options = ["--gpus=all", "--publish=127.0.0.1:8000:8000", f"--volume={cache}:/hub:ro"]
    began = time.perf_counter()
    container = rig.host.docker("run", "--detach", *options, rig.lab.image("engine"), model)
    wait_for(lambda: healthy(rig.host), 120)
    seconds = time.perf_counter() - began
    rig.host.docker("rm", "--force", container)
    return seconds


def cold_install(rig: Rig, preset: str) -> float:
    rig.host.script(start_seconds=START_SECONDS)
    rig.host.uplink.throttle(RATE)
    transfer = (WEIGHT_BYTES + rig.lab.image("engine").download_bytes) / link_rate(rig)
    began = time.perf_counter()
    rig.install(preset)
    seconds = time.perf_counter() - began
    rig.json("stop")
    return seconds / (transfer + own_start(rig))


def refusal_megabytes(rig: Rig, preset: str) -> float:
    """Preflight runs every check even after one has failed, so this is the most that any refusal fetches."""
    before = rig.host.uplink.bytes_carried()
    rig.install(preset, "--port", "22", expect=2)
    return (rig.host.uplink.bytes_carried() - before) / 1e6


def delay(rig: Rig, script: dict[str, str]) -> float:
    """From an engine's first good answer, or the order to die, to the end of the wait for it."""
    rig.host.script(start_seconds=6000)
    since = []

    def note_health() -> None:
        wait_for(lambda: healthy(rig.host), 120)
        since.append(time.perf_counter())

    watcher = threading.Thread(target=note_health)
    with rig.popen("start", "--json") as process:
        waits = (event for event in map(json.loads, process.stdout) if event.get("step") == "wait")
        next(event for event in waits if event["event"] == "phase")
        time.sleep(2)  # the wait polls less often from then on
        if not script:
            watcher.start()
        rig.host.script(**script)
        told = time.perf_counter()
        next(event for event in waits if event["event"] in ("done", "failed"))
        noticed = time.perf_counter()
        process.stdout.read()
    if not script:
        watcher.join()
    rig.json("stop")
    return max(0, noticed - (since[0] if since else told))


def run() -> list[tuple[str, float, str]]:
    if needs := missing():
        print(f"  skipped: the lab needs {', '.join(needs)}")
        return []
    with Lab() as lab:
        rig = Rig(lab)
        preset = rig.vllm("one", size=WEIGHT_BYTES)
        refusal, cold = refusal_megabytes(rig, preset), cold_install(rig, preset)
        ready = statistics.median(delay(rig, {}) for _ in range(ROUNDS))
        death = statistics.median(delay(rig, {"die": "cuda_oom"}) for _ in range(ROUNDS))
    return [
        ("cold install / (bytes at the link's rate + the engine's own start)", cold, "<= 1.1"),
        ("MB fetched before a refusal", refusal, "< 1"),
        ("seconds until a ready engine is noticed", ready, "<= 0.25"),
        ("seconds until a death is noticed", death, "<= 2"),
    ]
