"""The packaged Ollama presets give a complete plan, with the right engine, on each kind of machine."""

import pytest

from nemoclaw.catalog.loader import load_catalog
from nemoclaw.catalog.machines import Device, Host, Machine
from nemoclaw.serving.contracts import Places, Site
from nemoclaw.serving.intent import Choice, Intent
from nemoclaw.serving.materialize import materialize
from nemoclaw.serving.materializers.ollama import settings_of
from nemoclaw.serving.resolver import resolve

SITE = Site(name="default", port=11435, places={"node-0": Places("/data", "/hub")})
LINUX = {"host.os.platform": "linux", "host.os.architecture": "x64", "host.gpu.driver_version": "580.95.05"}
ARM = LINUX | {"host.os.architecture": "arm64"}
MAC = {"host.os.platform": "darwin", "host.os.architecture": "arm64"}
JETSON = ARM | {"host.gpu.driver_version": False, "host.platform.jetpack": 6}
WSL = LINUX | {"host.ollama.windows_placement": True}
NVIDIA, APPLE, NO_GPU = Device(free="40 GiB"), Device(vendor="apple", free="40 GiB"), Device()


def plan_for(readings, gpu, choose, **options):
    machine = Machine(memory="64 GiB", free_memory="40 GiB", gpu=gpu, readings=readings)
    intent = Intent(tuple(Choice(kind, value, kind) for kind, value in choose.items()), **options)
    return materialize(resolve(load_catalog(), Host().changed_by(machine).survey(), intent), SITE)


@pytest.mark.parametrize(
    ("readings", "gpu", "tag", "archives"),
    [
        (LINUX, NVIDIA, "qwen3.6:35b", ["v0.40.18/ollama-linux-amd64.tar.zst"]),
        (LINUX, NO_GPU, "qwen3.5:9b", ["v0.40.18/ollama-linux-amd64.tar.zst"]),
        (ARM, NVIDIA, "qwen3.6:35b", ["v0.40.18/ollama-linux-arm64.tar.zst"]),
        (MAC, APPLE, "qwen3.6:35b", ["v0.40.18/ollama-darwin.tgz"]),
        (
            JETSON,
            NVIDIA,
            "qwen3.5:9b",
            ["v0.32.15/ollama-linux-arm64.tar.zst", "v0.32.15/ollama-linux-arm64-jetpack6.tar.zst"],
        ),
    ],
)
def test_a_bare_machine_gets_its_own_archive(readings, gpu, tag, archives):
    plan = plan_for(readings, gpu, {"backend": "ollama"})
    [archive] = plan.head.artifacts
    assert [file.url.partition("/download/")[2] for file in archive.files] == archives
    assert settings_of(plan).tag == tag
    assert (plan.endpoint.context_tokens, plan.endpoint.on_gpu) == (65536, gpu is not NO_GPU)


def test_express_under_docker_desktop_runs_nothing_inside_wsl():
    plan = plan_for(WSL, NVIDIA, {"alias": "express"})
    assert (settings_of(plan).source, plan.head.services) == ("windows-host", ())


def test_the_starter_takes_the_conda_build_and_four_files():
    plan = plan_for(LINUX | {"host.toolchain.conda": "/bin/micromamba"}, NO_GPU, {"preset": "ollama.starter"})
    engine, weights = plan.head.artifacts
    assert engine.files[0].spec == "ollama=0.24.0=cpu_hacd46da_0"
    assert (len(weights.files), plan.endpoint.context_tokens) == (4, 8192)


@pytest.mark.parametrize(
    ("options", "context", "tool_calls"),
    [({}, 8192, False), ({"context": 20000}, 20000, False), ({"agent": "coding"}, 64000, True)],
)
def test_an_unlisted_tag_serves_what_was_asked_for(options, context, tool_calls):
    endpoint = plan_for(LINUX, NVIDIA, {"model": "example:7b"}, **options).endpoint
    assert (endpoint.context_tokens, endpoint.tool_calls) == (context, tool_calls)
