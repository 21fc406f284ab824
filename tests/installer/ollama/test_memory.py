"""Tiers on a stand-in GPU, where the real Ollama runs on the CPU."""

import pytest

from tests.catalogs import variant, write_catalog
from tests.standins import nvml

pytestmark = pytest.mark.engine
GB = 10**9


def tier(preset_id, floor, **changes):
    memory = {"fact": "cluster.nodeGroups.accelerators.minAvailableMemoryBytes", "state": "present"}
    preset = {
        "selection": "automatic",
        "priority": floor,
        "requirements.all": [memory | {"operator": "atLeast", "value": floor * GB}],
    }
    return variant("ollama.starter", preset_id, preset | changes.get("preset", {}), changes.get("recipe"))


def set_free(user, gigabytes):
    card = nvml.Device("NVIDIA GeForce RTX 4090", 24 * GB, 89, free=gigabytes * GB)
    user.environment |= nvml.environment(user.folder / "driver", nvml.Driver((card,)))


def test_our_own_model_s_memory_is_never_counted_against_it(with_ollama, starter_hub, tmp_path):
    user = with_ollama
    user.catalog = write_catalog(tmp_path, tier("large", 12), tier("small", 2))
    set_free(user, 13)
    assert user.json("install", "--yes").json["deployment"]["preset"] == "large"
    running = user.processes()

    set_free(user, 4)

    for command in (
        ["install", "--yes"],
        ["install", "--upgrade", "--yes"],
        ["install", "--preset", "large"],
    ):
        again = user.json(*command)
        assert (again.json["deployment"]["preset"], again.acted) == ("large", {"verify"})
    assert user.processes() == running
    assert user.json("plan", "--name", "other").json["selection"]["preset"] == "small"
    user.run("stop")
    assert "needs 12.0 GB free" in user.json("start", expect=2).error["message"]


def test_a_gpu_tier_that_runs_on_the_cpu_is_degraded_and_names_one_that_fits(
    with_ollama, starter_hub, tmp_path
):
    user = with_ollama
    on_gpu = {
        "preset": {"plan.bindings": {"onGpu": True}},
        "recipe": {"bindings": {"onGpu": {"type": "boolean"}}},
    }
    user.catalog = write_catalog(tmp_path, tier("large", 12, **on_gpu), tier("small", 2))
    set_free(user, 13)

    installed = user.json("install", "--yes", expect=1).json["deployment"]

    assert (installed["state"], installed["healthy"]) == ("degraded", False)
    assert "--preset small" in installed["hint"]
    assert user.status(expect=1)["message"] == installed["message"]
    assert all(process.environ()["CUDA_VISIBLE_DEVICES"].startswith("GPU-") for process in user.processes())
