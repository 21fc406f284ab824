"""The lab's images serve: the real engines, and the stand-in as it is scripted."""

from contextlib import suppress

import pytest
from urllib3.exceptions import HTTPError, ReadTimeoutError

from tests import assets
from tests.lab.lab import Lab
from tests.lab.namespace import wait_for

pytestmark = pytest.mark.lab

URL = "http://127.0.0.1:8000"
CHAT = f"{URL}/v1/chat/completions"
QUESTION = {
    "model": "smol",
    "messages": [{"role": "user", "content": "What is the capital of France?"}],
    "max_tokens": 16,
    "temperature": 0,
}
TOOL = {"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}
SERVE = ["/model", "--served-model-name=smol", "--max-model-len=1024"]


def start(host, image, *command, options=()):
    weights = [f"-v{assets.starter_model()}:/model:ro", f"-v{assets.starter_gguf()}:/model.gguf:ro"]
    return host.docker(
        "run", "-d", "--network=host", "-eVLLM_API_KEY=key", *weights, *options, image, *command
    )


def logs(host, container):
    done = host.run(["docker", "logs", container])
    return done.stdout + done.stderr


def wait_until_healthy(host, container):
    def healthy():
        with suppress(HTTPError):
            return host.http(f"{URL}/health").status == 200
        assert host.inspect(container)["State"]["Running"], logs(host, container)
        return False

    wait_for(healthy, 400)


def answer(host, timeout=120, **extra):
    return host.http(CHAT, QUESTION | extra, key="key", timeout=timeout).json()["choices"][0]["message"]


def test_real_llama_cpp_answers(lab, host):
    command = ["-m", "/model.gguf", "--alias", "smol", "--port", "8000", "-c", "1024", "-t", "1", "--offline"]
    wait_until_healthy(host, start(host, lab.image("llama.cpp"), *command))
    assert "Paris" in answer(host)["content"]


@pytest.mark.vllm
def test_real_vllm_answers(lab, host):
    small = ["--enforce-eager", "--kv-cache-memory-bytes=268435456", "--gpu-memory-utilization=0.1"]
    options = ["--shm-size=1g", "-eHF_HUB_OFFLINE=1", "-eVLLM_NO_USAGE_STATS=1"]
    wait_until_healthy(host, start(host, lab.image("vllm"), *SERVE, *small, options=options))
    assert "Paris" in answer(host)["content"]


@pytest.mark.parametrize(
    ("options", "command"),
    [
        ([], [*SERVE, "--nnodes=2", "--master-addr=10.77.0.1"]),
        (["--entrypoint=sh", "-eRAY_AUTH_TOKEN=token"], None),
    ],
    ids=["nnodes", "ray"],
)
def test_a_head_that_lost_its_worker_looks_healthy_and_hangs(lab, options, command):
    a, b = lab.host("a"), lab.host("b")
    lab.rails(a, b)
    if command:
        commands = [*command, "--node-rank=0"], [*command, "--node-rank=1", "--headless"]
    else:
        ray = "ray start --num-gpus=1 --node-ip-address=10.77.0"
        serve = f"vllm serve {' '.join(SERVE)} -pp=2 --distributed-executor-backend=ray"
        commands = (
            ["-c", f"{ray}.1 --head && exec {serve}"],
            ["-c", f"{ray}.2 --address=10.77.0.1:6379 --block"],
        )
    worker = start(b, lab.image("engine"), *commands[1], options=options)
    wait_until_healthy(a, start(a, lab.image("engine"), *commands[0], options=options))
    assert answer(a)["content"]
    b.docker("kill", worker)
    assert a.http(f"{URL}/health").status == 200
    with pytest.raises(ReadTimeoutError):
        answer(a, timeout=0.5)


class TestStandIn:
    @pytest.fixture(scope="class")
    @staticmethod
    def shared():
        with Lab() as lab:
            yield lab.host("a"), lab.image("engine")

    @pytest.fixture
    def serve(self, shared):
        host, image = shared
        containers = []

        def serve(*command, options=(), **behaviour):
            host.script(**behaviour)
            containers.append(start(host, image, *command, options=options))
            return host, containers[-1]

        yield serve
        host.docker("rm", "-f", *containers)

    def test_the_key_guards_what_vllm_guards(self, serve):
        host, container = serve(*SERVE)
        wait_until_healthy(host, container)
        assert host.http(CHAT, QUESTION).status == 401
        assert host.http(f"{URL}/invocations", QUESTION).status == 200
        assert host.http(CHAT, QUESTION | {"stream": True}, key="key").data.endswith(b"data: [DONE]\n\n")

    def test_the_key_guards_what_llama_server_guards(self, serve):
        command = ["-m", "/model.gguf", "--port", "8000", "-c", "512", "--api-key", "key"]
        host, container = serve(*command, options=["--entrypoint=llama-server"])
        wait_until_healthy(host, container)
        assert host.http(f"{URL}/v1/models").json()["data"][0]["meta"]["n_ctx"] == 512
        assert [host.http(f"{URL}/props", key=key).status for key in (None, "key")] == [401, 200]

    def test_it_follows_a_script_that_changes_while_it_runs(self, serve):
        host, container = serve(*SERVE, "--enable-auto-tool-choice")
        wait_until_healthy(host, container)
        assert answer(host, tools=[TOOL])["tool_calls"][0]["function"]["name"] == "weather"
        host.script(no_tool_call=True, reasoning_only=True)
        assert answer(host, tools=[TOOL]).keys() == {"role", "content", "reasoning"}
        host.script(model="other", context=64, ignore_key=True)
        (model,) = host.http(f"{URL}/v1/models").json()["data"]
        assert (model["id"], model["max_model_len"]) == ("other", 64)
        host.script(busy=True)
        with pytest.raises(ReadTimeoutError):
            answer(host, timeout=0.3)
        assert host.http(f"{URL}/metrics").data != host.http(f"{URL}/metrics").data
        host.script(die="cuda_oom")
        assert host.docker("wait", container) == "1"

    @pytest.mark.parametrize(
        ("model", "die", "cause"),
        [
            ("/model", "no_cache_memory", "No available memory"),
            ("/absent", "", "Cannot find any model weights"),
        ],
    )
    def test_it_dies_with_the_cause_before_a_generic_line(self, serve, model, die, cause):
        host, container = serve(model, die=die)
        assert host.docker("wait", container) == "1"
        *_, error, last = logs(host, container).splitlines()
        assert cause in error
        assert "Engine core initialization failed" in last

    def test_the_kernel_kills_it_for_memory(self, serve):
        host, container = serve(*SERVE, die="oom_killed")
        assert host.docker("wait", container) == "137"
        assert host.inspect(container)["State"]["OOMKilled"]
