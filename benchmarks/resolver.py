"""Resolves 1,000 presets, each with its own thresholds, against 64 nodes."""

import subprocess
import sys
import timeit

from msgspec.structs import replace

from nemoclaw.catalog.loader import load_catalog
from nemoclaw.catalog.machines import Host
from nemoclaw.serving.intent import Intent
from nemoclaw.serving.resolver import resolve
from nemoclaw.serving.specs import Catalog, Requirement, Requirements
from nemoclaw.serving.survey import Survey, SurveyedNode

NODES = 64
PATTERN = "vllm.dgx-spark-gb10.single.qwen3-6-35b-a3b-nvfp4"


def cluster() -> Survey:
    """Sparks that pass every readiness requirement, so that none is settled at the first node."""
    wanted = [it.readiness for it in load_catalog().presets[PATTERN].spec.requirements.all if it.readiness]
    readings = {it.id: True for it in wanted} | {
        "host.os.platform": "linux",
        "host.os.architecture": "arm64",
        "host.docker.runtime": "docker",
        "host.gpu.driver_version": "580.95.05",
    }
    gpu = {"vendor": "nvidia", "count": 1, "unified": True, "total": 130 * 10**9, "compute_capability": 121}
    hosts = (Host(gpu | {"free": (120_000 - index) * 10**6}, readings) for index in range(NODES))
    return Survey(
        tuple(SurveyedNode(f"n{at}", host.survey().nodes[0].report) for at, host in enumerate(hosts))
    )


def varied(requirement: Requirement, index: int, count: int) -> Requirement:
    """A driver floor, a memory floor and a context that no other preset has. About half of them fit."""
    if (readiness := requirement.readiness) and readiness.operator:
        return replace(requirement, readiness=replace(readiness, value=f"570.{index}.1"))
    values = {
        "cluster.nodeGroups.accelerators.minMemoryBytes": 260 * 10**9 * (index + 1) // count,
        "workload.contextTokens": 4096 + index,
        "cluster.nodeCount": (NODES, NODES),
    }
    return replace(requirement, value=values.get(str(requirement.fact), requirement.value))


def catalog(count: int) -> Catalog:
    shipped = load_catalog()
    pattern, presets = shipped.presets[PATTERN], {}
    for index in range(count):
        requirements = Requirements(tuple(varied(it, index, count) for it in pattern.spec.requirements.all))
        spec = replace(pattern.spec, priority=index, requirements=requirements)
        presets[f"p{index}"] = replace(pattern, metadata=replace(pattern.metadata, id=f"p{index}"), spec=spec)
    return replace(shipped, presets=presets)


def seconds_to_resolve(count: int) -> float:
    """With new reports each time, since a report remembers what was read from it."""
    presets = catalog(count)
    surveys = [cluster() for _ in range(7)]
    return min(
        timeit.repeat(lambda: resolve(presets, surveys.pop(), Intent()), "gc.enable()", number=1, repeat=7)
    )


def run() -> list[tuple[str, float, str]]:
    start = [sys.executable, "-c", "pass"]
    start_up = min(timeit.repeat(lambda: subprocess.run(start, check=True), number=1, repeat=15))
    hundred, thousand, ten_thousand = map(seconds_to_resolve, (100, 1_000, 10_000))
    return [
        (f"resolve 1,000 presets on {NODES} nodes / interpreter start-up", thousand / start_up, "under 10"),
        ("resolve 1,000 presets / 100", thousand / hundred, "at most 12"),
        ("resolve 10,000 presets / 1,000", ten_thousand / thousand, "at most 12"),
    ]
