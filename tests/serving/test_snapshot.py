"""Node groups, the one GPU of each node, and what a deployment already holds."""

import pytest
from msgspec.structs import replace

from nemoclaw.serving.intent import Intent
from nemoclaw.serving.snapshot import build_snapshot, check_snapshot
from nemoclaw.serving.survey import Held
from tests.serving.support import (
    GB,
    GPU,
    LAPTOP,
    RTX_4090,
    SPARK,
    asking,
    card,
    changed,
    fact,
    node,
    plan_for,
    refusal,
    report_of,
    select,
    survey,
    verdict,
    with_gpus,
)

EIGHT = changed(RTX_4090, count=8)


def test_nodes_of_one_group_stay_together_while_they_are_alike():
    workers = [
        node(host, name, group="workers") for name, host in {"b": SPARK, "c": EIGHT, "d": SPARK}.items()
    ]
    groups = build_snapshot(survey(SPARK, *workers), Intent()).groups
    assert [(it.id, it.members, it.count) for it in groups] == [
        ("head", ("a",), 1),
        ("workers", ("b", "d"), 2),
        ("workers-2", ("c",), 1),
    ]


@pytest.mark.parametrize(
    ("hosts", "path", "value"),
    [
        ((EIGHT,), "cluster.nodeCount", 1),
        ((EIGHT,), "cluster.accelerators.totalCount", 8),
        ((EIGHT,), f"{GPU}.minMemoryBytes", RTX_4090.gpu["total"]),
        ((SPARK,) * 8, "cluster.nodeCount", 8),
        ((SPARK,) * 8, f"{GPU}.countPerNode", (1,)),
        ((SPARK, SPARK, EIGHT, LAPTOP), "cluster.accelerators.totalCount", 10),
        ((SPARK, SPARK, EIGHT), "cluster.nodeGroups.minCount", 1),
        ((SPARK, EIGHT), f"{GPU}.minCountPerNode", 1),
        ((SPARK, EIGHT), f"{GPU}.memoryModel", ("unified", "discrete")),
        ((SPARK, SPARK), f"{GPU}.model", ("NVIDIA-GB10",)),
        ((SPARK, SPARK), "cluster.accelerators.totalMemoryBytes", 260 * GB),
        ((SPARK, changed(SPARK, free=GB)), "cluster.homogeneous", True),
        ((SPARK, changed(SPARK, count=2)), "cluster.homogeneous", False),
        ((SPARK, changed(SPARK, {"docker.runtime": "podman"})), "cluster.homogeneous", False),
        ((SPARK, changed(SPARK, {"docker.runtime": None})), "cluster.homogeneous", None),
    ],
)
def test_nodes_and_accelerators_are_counted_apart(hosts, path, value):
    assert verdict(fact(path), survey(*hosts)).found.value == value


@pytest.mark.parametrize(
    ("members", "count"), [(("a",), 1), (("a", "b"), 3), (("a", "a", "b"), 3), (("a", "stranger"), 2)]
)
def test_groups_must_hold_every_node_exactly_once(members, count):
    snapshot = build_snapshot(survey(SPARK, SPARK), Intent())
    broken = replace(snapshot, groups=(replace(snapshot.groups[0], members=members, count=count),))
    assert refusal(check_snapshot, broken).code == "snapshot_invalid"


@pytest.mark.parametrize(
    ("gpus", "wanted", "chosen"),
    [
        ((card(0, 24), card(1, 96, free=5)), None, 1),
        ((card(0, 48, free=10), card(1, 48, free=40)), None, 1),
        ((card(0, 48), card(1, 48)), None, 0),
        ((card(0, 96, usable=False), card(1, 24)), None, 1),
        ((card(0, 24), card(1, 96)), "0", 0),
        ((card(0, 24), card(1, 96)), "gpu-0", 0),
    ],
)
def test_one_gpu_is_chosen_before_matching(gpus, wanted, chosen):
    snapshot = build_snapshot(survey(with_gpus(RTX_4090, *gpus)), Intent(gpu=wanted))
    assert snapshot.controller.gpu.index == chosen


@pytest.mark.parametrize(("wanted", "code"), [("0", "gpu_unusable"), ("2", "gpu_not_found")])
def test_a_named_gpu_is_never_exchanged_for_another(wanted, code):
    host = with_gpus(RTX_4090, card(0, 96, usable=False), card(1, 24))
    assert refusal(select, host, Intent(gpu=wanted)).code == code


@pytest.mark.parametrize(("usable", "state"), [(False, "absent"), (None, "unknown")])
def test_a_gpu_is_absent_only_when_known_to_be_unusable(usable, state):
    host = changed(RTX_4090, {"gpu.device.0.usable": usable})
    assert verdict(fact(f"{GPU}.vendor"), host).found.state == state


def test_two_gpus_are_not_one_large_one():
    pair = with_gpus(RTX_4090, card(0, 24), card(1, 24))
    assert "the L40S has 24.0 GB" in refusal(select, pair, asking(model="qwen3.6-27b")).message


@pytest.mark.parametrize(
    ("idle", "serving", "held"),
    [
        (RTX_4090, changed(RTX_4090, free=4 * GB), Held("GPU-0", gpu_bytes=19 * GB)),
        (SPARK, changed(SPARK, free=40 * GB), Held("GPU-0", gpu_bytes=52 * GB)),
        (LAPTOP, changed(LAPTOP, {"memory.available_bytes": 3 * GB}), Held(system_bytes=11 * GB)),
    ],
)
def test_a_deployment_does_not_compete_with_itself(idle, serving, held):
    assert select(serving).preset != select(idle).preset
    again = select(node(serving, held=held))
    assert again.preset == select(idle).preset
    assert again.matcher.snapshot.controller.report == report_of(serving)


def test_a_deployment_stays_on_its_own_gpu_among_equals():
    host = with_gpus(RTX_4090, card(0, 48), card(1, 48, free=10))
    plan = plan_for(node(host, held=Held("GPU-1", 34 * GB)), asking(backend="vllm"))
    assert plan.head.gpu == "GPU-1"


def test_a_running_model_has_its_memory_but_only_on_its_own_gpu():
    running = "ollama.nvidia.qwen3-6-35b"
    host = node(with_gpus(RTX_4090, card(0, 48, free=1), card(1, 48, free=8)), held=Held("GPU-0"))
    machine = survey(host, running_preset=running)
    assert select(machine).preset.id == running
    assert select(machine, Intent(gpu="1")).preset.id == "ollama.nvidia.qwen3-5-4b"
