"""From the real probe to the plan: the selections that NVIDIA/NemoClaw makes on one host.

Where a row has a comment, nemoclaw answers otherwise on purpose.
"""

from dataclasses import replace

import pytest

from nemoclaw.cli.intent import read_intent
from nemoclaw.errors import NemoclawError
from nemoclaw.serving.materialize import materialize
from nemoclaw.serving.materializers.ollama import settings_of
from tests.machines import GIB, MACHINES, MIB, probe, with_gpu
from tests.serving.support import published_argv, select, site_for, vllm_argv

SPARK = replace(MACHINES["spark"], memory=130_000_000_000)
STATION, RTX_4090 = MACHINES["station"], MACHINES["rtx-4090"]
BLACKWELL = with_gpu(RTX_4090, name="NVIDIA RTX PRO 6000", memory=97887 * MIB, compute_capability=120)
H200 = with_gpu(RTX_4090, name="NVIDIA H200", memory=143771 * MIB, compute_capability=90)
IDLE_SPARK = replace(SPARK, memory=128 * GIB)
BUSY_SPARK = replace(IDLE_SPARK, available=12000 * MIB)

QWEN = "qwen3.6-35b-a3b-nvfp4"
ON_SPARK = "vllm.dgx-spark-gb10.single"
ON_STATION = "vllm.dgx-station-gb300.single"
ON_AMD64 = "vllm.linux-amd64-nvidia.single"
ULTRA = f"{ON_STATION}.nemotron-3-ultra-550b-a55b-nvfp4"
LIGHTNING = f"{ON_SPARK}.nemotron-3.5-lightning-30b-a3b-nvfp4"


def provider(name):
    def given(**variables):
        return {}, {f"NEMOCLAW_{key}": value for key, value in {"PROVIDER": name, **variables}.items()}

    return given


def express(**flags):
    return {"express": True, **flags}, {}


def with_token(asked):
    flags, variables = asked
    return flags, variables | {"HF_TOKEN": "placeholder"}


vllm, llama_cpp, ollama = map(provider, ("install-vllm", "install-llama-cpp", "ollama"))

# The machine, the flags and variables, and then a preset, an Ollama tag or the code of a refusal.
ROWS = {
    "spark": (SPARK, vllm(), f"{ON_SPARK}.qwen3-6-35b-a3b-nvfp4"),
    "64 GB spark": (MACHINES["spark-64gb"], vllm(), f"{ON_SPARK}-64gb.qwen3-6-35b-a3b-nvfp4"),
    "spark of unknown size": (replace(SPARK, memory=None), vllm(VLLM_MODEL=QWEN), "no_preset_fits"),
    "appliance before generic": (SPARK, vllm(VLLM_MODEL="qwen3.6-27b"), f"{ON_SPARK}.qwen3-6-27b-fp8"),
    "station's model on a spark": (SPARK, vllm(VLLM_MODEL="deepseek-v4-flash"), "no_preset_fits"),
    "station": (STATION, vllm(), f"{ON_STATION}.deepseek-v4-flash"),
    "station express": (STATION, express(), ULTRA),
    "station deepseek": (STATION, express(station_deepseek=True), f"{ON_STATION}.deepseek-v4-flash"),
    "download larger than the gpu": (STATION, vllm(VLLM_MODEL="nemotron-3-ultra-550b-a55b"), ULTRA),
    "station's flag on a spark": (SPARK, express(station_deepseek=True), "no_preset_fits"),
    # N1x's pending validation is a warning, since a blocking finding is never waived.
    "n1x": (MACHINES["n1x"], vllm(), "vllm.n1x.single.qwen3-6-35b-a3b-nvfp4"),
    "24 GB gpu": (RTX_4090, vllm(), f"{ON_AMD64}.nemotron-3-nano-4b-fp8"),
    "old gpu": (with_gpu(RTX_4090, compute_capability=86), vllm(), "no_preset_fits"),
    "old driver": (replace(RTX_4090, driver_version="570.133.07"), vllm(), "no_preset_fits"),
    "slug in capitals": (
        BLACKWELL,
        vllm(VLLM_MODEL="MUSE-GLIMMER-30B"),
        f"{ON_AMD64}.muse-glimmer-30b-nvfp4-w4a4",
    ),
    "gated, no token": (H200, vllm(VLLM_MODEL="deepseek-r1-distill-70b"), "hub_token_needed"),
    "gated, with a token": (
        H200,
        with_token(vllm(VLLM_MODEL="deepseek-r1-distill-70b")),
        f"{ON_AMD64}.deepseek-r1-distill-llama-70b",
    ),
    "unknown slug": (SPARK, vllm(VLLM_MODEL="no-such-model"), "unknown_model"),
    "unknown preset": (SPARK, vllm(SERVING_PRESET="vllm.no-such-preset"), "unknown_preset"),
    "disabled preset": (SPARK, vllm(SERVING_PRESET="local-model-profile.vllm.spark.v1"), "preset_disabled"),
    "explicit-only preset": (SPARK, vllm(SERVING_PRESET=LIGHTNING), LIGHTNING),
    "preset with another model": (
        SPARK,
        vllm(VLLM_MODEL="qwen3.6-27b", SERVING_PRESET=f"{ON_SPARK}.qwen3-6-35b-a3b-nvfp4"),
        "conflicting_intent",
    ),
    # Refused, rather than left to vLLM, which would take the last value.
    "repeated argument": (
        SPARK,
        vllm(VLLM_MODEL=QWEN, VLLM_EXTRA_ARGS_JSON='["--max-num-seqs","2"]'),
        "conflicting_intent",
    ),
    "argument for a fixed recipe": (
        SPARK,
        vllm(VLLM_MODEL="muse-glimmer-30b", VLLM_EXTRA_ARGS_JSON='["--disable-log-requests"]'),
        "conflicting_intent",
    ),
    "blocking finding": (
        replace(SPARK, driver_faults={"init": 18}),
        vllm(),
        "host_incompatible",
    ),
    "unknown provider": (SPARK, provider("no-such-provider")(), "unknown_backend"),
    "llama.cpp on a spark": (SPARK, llama_cpp(), "llama-cpp.dgx-spark-gb10.single.nemotron-3-nano-30b-a3b"),
    "llama.cpp by recipe": (
        SPARK,
        llama_cpp(LLAMACPP_RECIPE="llama-cpp.muse-glimmer-30b.spark-single.v1"),
        "llama-cpp.dgx-spark-gb10.single.muse-glimmer-30b",
    ),
    "llama.cpp with ollama's variable": (SPARK, llama_cpp(MODEL="example/other"), "conflicting_intent"),
    "llama.cpp on n1x under wsl": (
        MACHINES["n1x-wsl"],
        llama_cpp(LLAMACPP_RECIPE="llama-cpp.qwen3-6-35b-a3b.n1x-wsl.v1"),
        "llama-cpp.n1x-wsl-arm64.single.qwen3-6-35b-a3b",
    ),
    "ollama, idle": (IDLE_SPARK, ollama(), "qwen3.6:35b"),
    "ollama, busy": (BUSY_SPARK, ollama(), "qwen3.5:9b"),
    "ollama, middle tier": (
        with_gpu(RTX_4090, memory=32 * GIB, free=28000 * MIB),
        ollama(),
        "nemotron-3-nano:30b",
    ),
    "ollama, no gpu": (MACHINES["cpu-server"], ollama(), "qwen3.5:9b"),
    "ollama, gpu of unknown size": (with_gpu(RTX_4090, memory=None), ollama(), "qwen3.5:9b"),
    "ollama, jetson": (MACHINES["jetson"], ollama(), "qwen3.5:9b"),
    "ollama, mac": (MACHINES["mac-64gb"], ollama(), "qwen3.6:35b"),
    # Refused, rather than replaced by a smaller model.
    "ollama, tag too large": (BUSY_SPARK, ollama(MODEL="qwen3.6:35b"), "no_preset_fits"),
    "ollama, unlisted tag": (BUSY_SPARK, ollama(MODEL="example-custom:7b"), "example-custom:7b"),
    "express under wsl": (MACHINES["wsl-desktop"], express(), "qwen3.5:9b"),
}
REASONS = {
    "spark of unknown size": "on one GPU; that could not be read",
    "station's model on a spark": "needs a DGX Station GB300",
    "station's flag on a spark": "needs a DGX Station GB300",
    "old gpu": "needs compute capability 8.9; the RTX 4090 has 8.6",
    "old driver": "at least 580.65.06; found 570.133.07",
    "repeated argument": "--max-num-seqs in spec.serve.arguments[",
    "ollama, tag too large": "needs 31.5 GB free on one GPU; the GB10 has 12.6 GB free",
}


def probe_to_plan(tmp_path, machine, asked):
    flags, variables = asked
    selection = select(probe(tmp_path, machine), read_intent(flags, variables))
    return selection, materialize(selection, site_for(selection, hub_access="HF_TOKEN" in variables))


@pytest.mark.parametrize("name", ROWS)
def test_each_machine_gets_its_answer(tmp_path, name):
    machine, asked, expected = ROWS[name]
    try:
        selection, plan = probe_to_plan(tmp_path, machine, asked)
    except NemoclawError as error:
        answer, words = error.code, error.message
    else:
        backend = selection.adapter.backend
        answer, words = selection.model if backend == "ollama" else selection.preset.id, ""
        if backend == "vllm":
            assert vllm_argv(plan) == published_argv()[selection.recipe.id]
    assert answer == expected, words
    assert REASONS.get(name, "") in words


@pytest.mark.parametrize(("machine", "source"), [("wsl-desktop", "windows-host"), ("wsl-native", "archive")])
def test_express_under_wsl_uses_the_windows_daemon_only_with_docker_desktop(tmp_path, machine, source):
    _, plan = probe_to_plan(tmp_path, MACHINES[machine], express())
    assert settings_of(plan).source == source


@pytest.mark.parametrize(
    ("machine", "chosen"),
    [
        ("oem-gb10", f"{ON_SPARK}.qwen3-6-35b-a3b-nvfp4"),
        ("station-two-gpus", f"{ON_STATION}.deepseek-v4-flash"),
        ("n1x-wsl", "ollama.nvidia.qwen3-6-35b"),
        ("rtx-3060", "ollama.nvidia.qwen3-5-4b"),
        ("rtx-4090", "ollama.nvidia.qwen3-5-9b"),
        ("rtx-4090-loaded", "ollama.nvidia.qwen3-1-7b"),
        ("8xh100", "ollama.nvidia.qwen3-6-35b"),
        ("mac-16gb", "ollama.apple.qwen3-5-4b"),
        ("laptop-8gb", "ollama.cpu.qwen3-1-7b"),
    ],
)
def test_common_machines_get_a_plan_with_nothing_named(tmp_path, machine, chosen):
    selection, _ = probe_to_plan(tmp_path, MACHINES[machine], ({}, {}))
    assert selection.preset.id == chosen


def test_a_station_with_an_unknown_release_gets_the_generic_presets(tmp_path):
    station = replace(STATION, files=STATION.files | {"/etc/os-release": 'ID=ubuntu\nVERSION_ID="30.04"\n'})
    selection, _ = probe_to_plan(tmp_path, station, vllm())
    assert selection.preset.id == "vllm.linux-arm64-nvidia.single.nemotron-3-nano-4b-fp8"
