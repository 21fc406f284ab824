"""An engine that dies, hangs or serves something else is never called ready or healthy."""

import signal

import pytest

from nemoclaw.installer.adapters.llama_cpp import LLAMA_CPP
from nemoclaw.installer.adapters.vllm import VLLM
from tests.faults import strike
from tests.lab.namespace import wait_for
from tests.standins.engine import ERRORS, LLAMA_LAST_LINE, VLLM_LAST_LINE, VLLM_PROGRESS

lab = pytest.mark.lab


@pytest.mark.parametrize(
    ("engine", "error", "code"),
    [
        (VLLM, "memory_held", "gpu_memory_busy"),
        (VLLM, "no_cache_memory", "weights_too_large"),
        (VLLM, "context_too_large", "context_too_large"),
        (VLLM, "cuda_oom", "gpu_out_of_memory"),
        (VLLM, "mamba_cache", "mamba_cache_too_small"),
        (VLLM, "profiling", "memory_changed"),
        (VLLM, "max_model_len", "context_beyond_model"),
        (VLLM, "architecture", "architecture_unsupported"),
        (VLLM, "unknown_flag", "argument_rejected"),
        (VLLM, "unexplained", None),
        (LLAMA_CPP, "cuda_malloc", "gpu_out_of_memory"),
    ],
)
def test_the_cause_is_the_first_real_error(engine, error, code):
    harmless = "WARNING Failed to import: ModuleNotFoundError: No module named 'triton'"
    cause, line = engine.cause([harmless, *VLLM_PROGRESS, ERRORS[error], VLLM_LAST_LINE, LLAMA_LAST_LINE])
    assert (cause and cause.code, line) == (code, ERRORS[error])


def test_the_phase_follows_the_log():
    phases = [VLLM.phase(VLLM_PROGRESS[:count]) for count in range(len(VLLM_PROGRESS) + 1)]
    expected = ["loading weights", "compiling", "sizing the cache", "capturing graphs", "starting the server"]
    assert list(dict.fromkeys(phases)) == [None, *expected]


@lab
def test_a_load_shows_its_phase_without_a_restart_policy_and_is_adopted_after_ctrl_c(rig):
    rig.host.script(start_seconds=6000)
    process = rig.popen("install", "--preset", rig.vllm("one"), "--yes", "--json")
    loading = lambda event: event.get("message") == "loading weights"  # noqa: E731
    strike(process, "wait", lambda: process.send_signal(signal.SIGINT), loading)
    found = rig.container()
    assert (process.returncode, found["HostConfig"]["RestartPolicy"]["Name"] in ("", "no")) == (130, True)
    rig.change_gpu(free=1)
    rig.host.script()
    rig.json("install", "--yes")
    assert rig.container()["Id"] == found["Id"]


@lab
def test_no_fault_of_the_engine_is_a_success(rig):
    preset = rig.vllm("one")
    for script, code, words in [
        ({"die": "context_too_large"}, "engine_died", "2.43 GiB KV cache is needed"),
        ({"die": "oom_killed"}, "engine_died", "memory"),
        ({"die_on_request": True}, "engine_died", "KeyError"),
        ({"model": "another"}, "completion_failed", "does not exist"),
        ({"context": 1024}, "context_too_small", "1,024"),
        ({"ignore_key": True}, "key_not_enforced", "no key"),
    ]:
        rig.host.script(**script)
        error = rig.install(preset, expect=1).error
        assert (error["code"], words in error["message"]) == (code, True), error
        assert rig.containers() == []
    rig.host.script(die="unexplained", print_escapes=True)
    shown = rig.run("resume", expect=1).stderr + rig.run("logs").stdout
    assert (shown.count("KeyError"), "\x1b" in shown) == (2, False)
    rig.host.script(reasoning_only=True)
    rig.json("resume")


@lab
def test_llama_cpp_is_held_to_its_context_and_its_device(rig):
    preset = rig.llama_cpp("one")
    rig.host.script(context=512)
    assert rig.install(preset, expect=1).error["code"] == "context_too_small"
    rig.host.script(on_cpu=True)
    assert rig.json("resume", expect=1).json["deployment"]["state"] == "degraded"
    assert rig.status(expect=1)["state"] == "degraded"


@lab
def test_status_tells_busy_from_hung_and_dead(rig):
    rig.install(rig.vllm("one", recipe={"readiness.timeoutSeconds": 10}))
    for script, state in [({"busy": True}, "busy"), ({"hang": True}, "unhealthy")]:
        rig.host.script(**script)
        assert rig.host.http("http://127.0.0.1:8000/health").status == 200
        assert rig.status(expect=1)["state"] == state

    rig.host.script(die="cuda_oom")
    wait_for(lambda: rig.container()["RestartCount"] > 2, 120)
    looping = rig.status(expect=1)
    assert (looping["state"], "CUDA out of memory" in looping["message"]) == ("down", True), looping
    assert rig.json("start", expect=1).error["cause"] == "gpu_out_of_memory"
    rig.host.script()
    rig.json("start")
