"""The whole life of a deployment on real llama.cpp and real vLLM, which run on the CPU here."""

import shutil

import pytest

from tests import assets
from tests.containers.support import GIB, arguments

pytestmark = pytest.mark.lab
QUESTION = [{"role": "user", "content": "What is the capital of France?"}]


def live(rig, first, second):
    """Prints each command as a user would see it; `pytest -s` shows that."""

    def run(*words, expect=0):
        result = rig.run(*words, expect=expect)
        print(f"$ nemoclaw {' '.join(words)}\n{result.stdout}{result.stderr}")
        return result.stdout

    def answer():
        endpoint = rig.status()["endpoint"]
        request = {"model": endpoint["model"], "messages": QUESTION, "temperature": 0, "max_tokens": 12}
        reply = rig.host.http(f"{endpoint['url']}/chat/completions", request, key=rig.key(), timeout=120)
        return endpoint["contextTokens"], "Paris" in reply.json()["choices"][0]["message"]["content"]

    run("install", "--preset", first, "--yes")
    run("status")
    assert answer() == (1024, True)
    run("stop")
    assert rig.status(expect=1)["state"] == "stopped"
    assert len(rig.run("logs").stdout.splitlines()) > 10
    run("start")
    run("install", "--preset", second, "--yes")
    assert answer() == (512, True)
    run("rollback")
    assert answer() == (1024, True)
    run("uninstall", "--purge", "--yes")
    assert rig.containers() == []
    assert rig.host.run(["find", ".", "-type", "f"]).stdout == ""


def real_llama_cpp(rig, name, tokens=1024, layers=0, flags=()):
    recipe = {
        "model.contextTokens": tokens,
        "model.toolCalls": False,
        "serve.arguments": arguments(("--gpu-layers", layers), ("--parallel", 1), ("--threads", 1), *flags),
    }
    return rig.llama_cpp(name, image="llama.cpp", file=assets.starter_gguf(), recipe=recipe)


def test_llama_cpp_lives_its_whole_life(rig):
    first = real_llama_cpp(rig, "smol")
    live(rig, first, real_llama_cpp(rig, "short", 512))


def test_llama_cpp_on_the_cpu_or_with_a_wrong_flag_is_no_success(rig):
    spilled = rig.install(real_llama_cpp(rig, "smol", layers="all"), expect=1).json["deployment"]
    assert (spilled["state"], spilled["healthy"]) == ("degraded", False)
    assert "0%" in rig.status(expect=1)["message"]
    error = rig.install(real_llama_cpp(rig, "wrong", flags=["--no-such-flag"]), expect=1).error
    assert (error["cause"], error["rolledBackTo"]) == ("argument_rejected", "llama-cpp.smol")


@pytest.mark.vllm
@pytest.mark.timeout(1800)
def test_vllm_lives_its_whole_life(rig):
    folder = shutil.copytree(assets.starter_model(), rig.lab.folder / "smol")
    (folder / "onnx").mkdir()
    (folder / "onnx/model.onnx").write_bytes(b"vLLM must start offline without this")
    flags = arguments(
        "--enforce-eager",
        ("--dtype", "bfloat16"),
        ("--kv-cache-memory-bytes", GIB // 4),
        ("--gpu-memory-utilization", 0.1),
        "--enable-auto-tool-choice",
        ("--tool-call-parser", "hermes"),
    )

    def offer(name, tokens):
        recipe = {"model.id": "lab/smol", "model.contextTokens": tokens, "serve.arguments": flags}
        return rig.vllm(name, image="vllm", folder=folder, recipe=recipe)

    live(rig, offer("smol", 1024), offer("short", 512))
