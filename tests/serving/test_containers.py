"""The plans for vLLM and llama.cpp, and the recipes that their materializers accept."""

import re

import msgspec
import pytest
from msgspec.structs import replace

from nemoclaw.catalog.loader import load_catalog
from nemoclaw.serving.plan import API_KEY, Components, Image, Mount, Plan, SecretUse, Weights
from nemoclaw.serving.registry import REGISTRY
from nemoclaw.serving.specs import Argument
from tests.serving.support import (
    GB,
    RTX_4090,
    SPARK,
    asking,
    card,
    catalog_of,
    changed,
    node,
    plan_for,
    preset,
    published_argv,
    recipe,
    refusal,
    vllm_argv,
    with_gpus,
)

both_engines = pytest.mark.parametrize("backend", ["vllm", "llama-cpp"])


def container_for(host, **options):
    return plan_for(host, asking(**options)).head.services[0]


@pytest.mark.parametrize(("backend", "inside"), [("vllm", 8000), ("llama-cpp", 8081)])
def test_an_engine_serves_on_loopback_with_a_key_and_read_only_weights(backend, inside):
    plan = plan_for(SPARK, asking(backend=backend), port=9123)
    (service,) = plan.head.services
    assert (plan.endpoint.url, plan.endpoint.key, plan.engine_key) == (
        "http://127.0.0.1:9123/v1",
        API_KEY,
        API_KEY,
    )
    assert (service.network, service.port, service.container_port) == ("bridge", 9123, inside)
    assert (service.restart, plan.endpoint.on_gpu, plan.head.docker) == (
        True,
        True,
        "unix:///run/docker.sock",
    )
    assert service.mounts[0].source == "/cache/hub"
    assert not any(mount.writable for mount in service.mounts)
    assert [type(it) for it in plan.head.artifacts[:2]] == [Image, Weights]
    assert msgspec.json.decode(msgspec.json.encode(plan), type=Plan) == plan


@both_engines
@pytest.mark.parametrize(("cdi_only", "interface"), [(False, "hook"), (True, "cdi")])
def test_the_container_gets_the_chosen_gpu_alone(backend, cdi_only, interface):
    host = with_gpus(changed(RTX_4090, {"gpu.cdi_device": cdi_only}), card(0, 16), card(1, 96))
    service = container_for(host, backend=backend)
    assert (service.gpus, service.gpu_interface) == (("GPU-1",), interface)


@both_engines
@pytest.mark.parametrize(
    ("unread", "code"),
    [
        ("gpu.device.0.uuid", "gpu_unidentified"),
        ("docker.endpoint", "report_incomplete"),
        ("user.uid", "report_incomplete"),
    ],
)
def test_what_a_container_needs_is_never_guessed(backend, unread, code):
    assert refusal(container_for, changed(SPARK, {unread: None}), backend=backend).code == code


@both_engines
def test_the_digest_covers_only_what_would_run(backend):
    def digest(machine, **site):
        return plan_for(machine, asking(backend=backend), **site).digest

    assert digest(SPARK) == digest(node(changed(SPARK, free=100 * GB), age_seconds=9))
    assert digest(SPARK) != digest(SPARK, port=9000)


def test_vllm_runs_offline_and_quiet_with_its_compile_cache_in_a_volume():
    service = plan_for(changed(SPARK, total=130 * GB + 1), name="work").head.services[0]
    assert service.secrets == (SecretUse(API_KEY, variable="VLLM_API_KEY"),)
    assert service.environment.items() >= {"HF_HUB_OFFLINE": "1", "VLLM_NO_USAGE_STATS": "1"}.items()
    assert service.mounts[0].target == service.environment["HF_HUB_CACHE"]
    assert service.volumes == {"nemoclaw-1000-work-compile-cache": service.environment["VLLM_CACHE_ROOT"]}
    assert (service.user, service.hardened, service.gpu_bytes) == (None, False, 52 * GB + 1)


@pytest.mark.parametrize(
    ("model", "start"),
    [
        ("qwen3.6-27b", ("vllm", "serve", "Qwen/Qwen3.6-27B-FP8")),
        ("muse-glimmer-30b", ("Inferact/Muse-Glimmer-30B-NVFP4-W4A4",)),
    ],
)
def test_each_vllm_image_keeps_its_own_entrypoint(model, start):
    service = container_for(SPARK, model=model)
    assert (service.entrypoint, service.command[: len(start)]) == (None, start)


LARGE = changed(
    RTX_4090,
    {"memory.available_bytes": 400 * GB, "memory.total_bytes": 496 * GB},
    total=269 * GB,
    free=268 * GB,
    compute_capability=121,
)
LARGE_ARM = changed(LARGE, {"os.architecture": "arm64"})
PLATFORMS = {
    "linux-amd64-nvidia": LARGE,
    "linux-arm64-nvidia": LARGE_ARM,
    "dgx-spark-gb10": SPARK,
    "dgx-station-gb300": changed(LARGE_ARM, {"platform.dgx_station": True}),
    "n1x": changed(SPARK, {"platform.dgx_spark": False, "platform.n1x": True}),
}


@pytest.mark.parametrize(
    "name", [it for it in load_catalog().presets if re.match(r"vllm\.[\w-]+\.single", it)]
)
def test_every_vllm_preset_starts_the_engine_with_its_published_arguments(name):
    plan = plan_for(PLATFORMS[name.split(".")[1]], asking(preset=name), port=9000)
    assert vllm_argv(plan) == published_argv()[load_catalog().presets[name].spec.plan.recipe_ref]


def test_components_are_installed_beforehand_and_mounted_on_the_search_path():
    head = plan_for(SPARK).head
    (service,), components = head.services, head.artifacts[-1]
    assert isinstance(components, Components)
    assert (components.image, [it.name for it in components.wheels]) == (service.image, ["fastsafetensors"])
    assert components.folder.startswith("/data/components/")
    assert Mount(components.folder, service.environment["PYTHONPATH"]) in service.mounts
    assert plan_for(RTX_4090, asking(backend="vllm")).head.artifacts[-1].folder != components.folder
    assert "PYTHONPATH" not in container_for(SPARK, model="muse-glimmer-30b").environment


def test_a_recipe_that_loads_with_fastsafetensors_brings_it():
    for it in load_catalog().recipes.values():
        loads = Argument("--load-format", "fastsafetensors") in it.spec.serve.arguments
        assert loads == ("fastsafetensors" in it.spec.runtime.components), it.id


def test_llama_cpp_is_hardened_and_reads_its_file_and_key_as_the_caller():
    plan = plan_for(SPARK, asking(backend="llama-cpp"))
    (service,), weights = plan.head.services, plan.head.artifacts[1]
    given = dict(zip(service.command, service.command[1:], strict=False))
    assert (service.hardened, service.user, service.entrypoint) == (
        True,
        "1000:100",
        ("/usr/local/bin/llama-server",),
    )
    assert given["--model"] == f"{service.mounts[0].target}/{weights.snapshot}/{weights.files[0].path}"
    assert service.secrets == (SecretUse(API_KEY, file=given["--api-key-file"]),)
    assert (given["--alias"], int(given["--ctx-size"])) == (plan.endpoint.model, plan.endpoint.context_tokens)
    assert "noexec" in service.tmpfs["/tmp"]


def test_rootless_docker_gets_only_what_it_can_give():
    rootless = changed(SPARK, {"docker.rootless": True})
    assert container_for(rootless, backend="llama-cpp").user == "0:0"
    assert container_for(SPARK).ulimits.keys() - container_for(rootless).ulimits.keys() == {"memlock"}


def test_the_disclosure_names_the_image_and_a_third_party():
    about = plan_for(SPARK).about
    assert about.engine == "vLLM · nvcr.io/nvidia/vllm@sha256:9204569b…"
    assert not any("third party" in it for it in about.notices)
    foreign = catalog_of(preset("only"), serving=recipe(runtime={"image": f"acme/vllm@sha256:{'d' * 64}"}))
    assert plan_for(SPARK, catalog=foreign).about.notices[0].startswith("acme/vllm is a third party's image")


@pytest.mark.parametrize(("total", "warned"), [(150, True), (269, False)])
def test_weights_beyond_the_recipes_share_are_disclosed(total, warned):
    plan = plan_for(with_gpus(RTX_4090, card(0, total)), asking(model="deepseek-r1-distill-70b"))
    assert ("The weights (141.0 GB) exceed" in str(plan.about.overflow)) is warned


SHARE = {"name": "--gpu-memory-utilization", "value": 0.5}


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        ({"model": {"revision": None}}, "spec.model.revision"),
        ({"model": {"id": "../etc"}}, "spec.model.id"),
        ({"model": {"toolCalls": True}}, "spec.model.toolCalls"),
        ({"runtime": {"image": None}}, "spec.runtime.image"),
        ({"runtime": {"minimumVersion": "1"}}, "spec.runtime"),
        ({"execution": {"tensorParallelSize": 2}}, "spec.execution"),
        ({"serve": {"arguments": []}}, "spec.serve.arguments"),
        ({"serve": {"arguments": [SHARE | {"value": 1.5}]}}, "spec.serve.arguments"),
        ({"serve": {"arguments": [SHARE, {"name": "--port", "value": 1}]}}, "spec.serve.arguments[1]"),
        ({"serve": {"arguments": [SHARE, {"name": "-tp", "value": 1}]}}, "spec.serve.arguments[1]"),
        ({"serve": {"environment": {"HF_HOME": "/x"}}}, "spec.serve.environment.HF_HOME"),
    ],
)
def test_a_vllm_recipe_is_pinned_and_leaves_the_launch_alone(spec, field):
    assert [it.field for it in REGISTRY.adapters["vllm.single/v1"].check_recipe(recipe(**spec))] == [field]


@pytest.mark.parametrize(
    ("section", "fields", "field"),
    [
        ("model", {"files": ()}, "spec.model.files"),
        ("serve", {"arguments": ()}, "spec.serve.arguments"),
        (
            "serve",
            {"arguments": (Argument("--gpu-layers", "all"), Argument("-c", 1))},
            "spec.serve.arguments[1]",
        ),
        ("serve", {"extra_arguments_allowed": True}, "spec"),
    ],
)
def test_a_llama_cpp_recipe_names_its_file_and_where_its_layers_run(section, fields, field):
    good = load_catalog().recipes["llama-cpp.muse-glimmer-30b.spark-single.v1"]
    bad = replace(good, spec=replace(good.spec, **{section: replace(getattr(good.spec, section), **fields)}))
    assert [it.field for it in REGISTRY.adapters["llama-cpp.single/v1"].check_recipe(bad)] == [field]


@pytest.mark.parametrize(("version", "warned"), [("27.5.1", True), ("28.0.0", False)])
def test_a_docker_that_leaks_loopback_ports_is_disclosed(version, warned):
    plan = plan_for(changed(SPARK, {"docker.version": version, "docker.runtime": "docker"}))
    assert any("local network" in it for it in plan.about.notices) is warned
