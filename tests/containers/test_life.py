"""A container deployment's life, on real Docker with the stand-in engine."""

import itertools
import json

import pytest

from tests.containers.support import GIB, LABEL, STATE, UUID
from tests.faults import strike
from tests.lab.lab import OUTSIDE
from tests.lab.namespace import wait_for
from tests.standins.hub import Fault

pytestmark = pytest.mark.lab


def test_vllm_is_started_as_planned_and_purged_without_a_trace(rig):
    preset = rig.vllm("one", recipe=rig.component())
    planned = rig.json("plan", "--preset", preset).json
    done = rig.install(preset)
    assert done.acted == {"image", "gpu-check", "components", "weights", "vllm", "wait", "verify"}

    found = rig.container()
    host, labels = found["HostConfig"], found["Config"]["Labels"]
    assert found["Name"] == "/nemoclaw-2000-default-vllm"
    assert (labels[LABEL + "uid"], labels[LABEL + "deployment"]) == ("2000", "default")
    assert labels[LABEL + "plan"] == done.json["deployment"]["selection"]["planDigest"]
    assert host["PortBindings"] == {"8000/tcp": [{"HostIp": "127.0.0.1", "HostPort": "8000"}]}
    assert host["RestartPolicy"]["Name"] == "unless-stopped"
    assert [it["Destination"] for it in found["Mounts"] if it["RW"]] == ["/root/.cache/vllm"]
    assert {"HF_HUB_OFFLINE=1", "VLLM_NO_USAGE_STATS=1"} <= set(found["Config"]["Env"])
    assert rig.host.gpu_requests() == [UUID, UUID]
    assert (
        rig.host.docker("exec", found["Id"], "python3", "-c", "import extra; print(extra.WORD)")
        == "installed"
    )
    assert rig.host.run(["find", ".", "!", "-user", "tester"]).stdout == ""
    assert planned["plan"]["nodes"][0]["gpu"] == UUID

    # Its own port and memory are not counted against it.
    rig.change_gpu(free=2 * GIB)
    assert rig.json("install").acted == {"verify"}
    assert rig.container()["Id"] == found["Id"]

    rig.json("uninstall", "--yes")
    assert rig.containers() == []
    assert rig.host.docker("images", "--quiet")
    rig.json("uninstall", "--purge", "--yes")
    assert rig.host.docker("images", "--quiet") == rig.host.docker("volume", "ls", "--quiet") == ""
    assert rig.host.run(["find", ".", "-type", "f"]).stdout == ""


def test_llama_cpp_is_hardened_and_holds_more_than_its_weights(rig):
    rig.install(rig.llama_cpp("one"))
    found = rig.container()
    assert (found["Config"]["User"], found["HostConfig"]["CapDrop"]) == ("2000:2000", ["ALL"])
    assert found["HostConfig"]["ReadonlyRootfs"]
    rig.change_gpu(free=2 * GIB)
    assert rig.json("install").acted == {"verify"}
    rig.json("uninstall", "--yes")
    assert rig.host.docker("volume", "ls", "--quiet") == ""  # the key was in one


def test_a_stop_outlasts_docker_and_a_running_one_comes_back(rig):
    rig.install(rig.vllm("one"))
    key = rig.key()
    rig.host.restart_docker()
    wait_for(lambda: rig.status(expect=None)["healthy"], 120)

    rig.json("stop")
    rig.host.restart_docker()
    assert (rig.containers(), rig.status(expect=1)["state"]) == ([], "stopped")
    assert "Starting vLLM server" in rig.run("logs").stdout
    assert rig.json("start").acted == {"vllm", "wait", "verify"}
    assert rig.key() == key

    # A key that the user has replaced reaches the engine with the next start.
    rig.host.write(f"{STATE}/default/run/key", "a-key-of-my-own\n", mode=0o600)
    assert not rig.status(expect=1)["healthy"]
    assert "vllm" in rig.json("start").acted


def test_following_the_log_shows_each_line_once_and_ends_with_the_engine(rig):
    rig.install(rig.vllm("one"))
    with rig.popen("logs", "--follow", "-n", "1") as following:
        lines = [following.stdout.readline()]
        rig.host.script(die="cuda_oom")
        wait_for(lambda: rig.container()["RestartCount"])
        lines += itertools.takewhile(lambda line: "initialization failed" not in line, following.stdout)
        rig.json("stop")
    assert len(set(lines)) == len(lines)
    assert "CUDA out of memory" in lines[-1]


def test_a_failed_replacement_brings_the_old_one_back(rig):
    old, new = rig.vllm("old"), rig.vllm("new")
    rig.install(old)
    first = rig.container()["Id"]

    rig.lab.hub.faults["model.safetensors"] = [Fault(corrupt=True, forever=True)]
    assert rig.install(new, expect=1).error["code"] == "download_corrupt"
    assert rig.container()["Id"] == first  # it served all the while

    rig.lab.hub.faults.clear()
    rig.host.script("lab/new", die="no_cache_memory")
    error = rig.install(new, expect=1).error
    assert (error["cause"], error["rolledBackTo"]) == ("weights_too_large", old)
    assert rig.status()["preset"] == old
    assert rig.container()["HostConfig"]["RestartPolicy"]["Name"] == "unless-stopped"
    assert "No available memory" in rig.run("logs").stdout


def test_deployments_run_side_by_side_and_share_their_downloads(rig):
    preset = rig.vllm("one")
    rig.install(preset)
    second = rig.install(preset, "--name", "second")
    assert second.json["deployment"]["endpoint"]["url"] == "http://127.0.0.1:8001/v1"
    assert not second.acted & {"image", "weights"}
    rig.json("uninstall", "--purge", "--yes")
    assert rig.containers() == ["nemoclaw-2000-second-vllm"]
    assert rig.status()["name"] == "second"


def test_what_is_not_ours_is_never_touched(rig):
    preset, image, name = rig.vllm("one"), rig.lab.image("engine"), "nemoclaw-2000-default-vllm"
    theirs = rig.host.docker("run", "--detach", "--name", name, "--entrypoint", "sleep", image, "1000")
    assert rig.install(preset, expect=2).error["code"] == "container_name_taken"
    rig.host.docker("rename", name, "theirs")
    rig.install(preset)
    rig.host.docker("rm", "--force", name)
    rig.host.docker("rename", "theirs", name)
    assert rig.status(expect=1)["state"] == "down"
    rig.json("stop")
    rig.json("uninstall", "--purge", "--yes")
    assert (rig.container()["Id"], rig.container()["State"]["Running"]) == (theirs, True)
    assert rig.host.docker("image", "inspect", image)


def test_uninstall_needs_no_state_file_and_finishes_once_docker_is_back(rig):
    preset = rig.vllm("one")
    rig.install(preset)
    rig.host.write(f"{STATE}/default/state.json", "{")
    rig.json("uninstall", "--yes")
    assert rig.containers() == []

    rig.install(preset)
    rig.host.stop_docker()
    assert "Start Docker" in rig.status(expect=1)["hint"]
    assert rig.json("uninstall", "--yes", expect=1).error["code"] == "uninstall_unfinished"
    rig.host.start_docker()
    rig.json("uninstall", "--purge", "--yes")
    assert rig.containers() == []


def test_no_secret_is_shown_or_stored_outside_its_file(rig):
    token, password = "hf_canaryCanaryCanary0123456789", "canary-password"
    rig.lab.hub.token = rig.environment["HF_TOKEN"] = token
    rig.environment["https_proxy"] = rig.environment["http_proxy"] = f"http://me:{password}@127.0.0.1:9"
    rig.environment["no_proxy"] = OUTSIDE
    rig.host.write(".docker/config.json", json.dumps({"proxies": {"default": {"httpProxy": password}}}))
    rig.host.script(print_environment=True)
    one, two = rig.vllm("one", recipe=rig.component()), rig.llama_cpp("two")

    results = [rig.run("install", "--preset", one, "--yes"), rig.install(two, "--name", "two")]
    found = [rig.host.inspect(name) for name in rig.containers()]
    seen = [
        rig.host.run(["ps", "axww"]).stdout,
        *(json.dumps([it["Config"]["Labels"], it["Args"]]) for it in found),
    ]
    assert token not in json.dumps(found)
    assert password not in json.dumps(found)
    results += [rig.json("status"), rig.json("plan"), rig.run("logs"), rig.json("stop")]
    rig.host.script(print_environment=True, die="unexplained")
    results += [rig.json("start", expect=1), rig.json("logs"), rig.json("status", expect=1)]
    assert "VLLM_API_KEY=***" in results[-2].stdout

    files = (path for path in rig.host.path(".").rglob("*") if path.is_file() and ".docker" not in path.parts)
    seen += [path.read_text(errors="replace") for path in files if path.name != "key"]
    seen += [result.stdout + result.stderr for result in results]
    for secret in (token, password, rig.key(), rig.key("two")):
        assert not [text for text in seen if secret in text]


def test_an_install_locks_out_only_changes_and_only_while_it_lives(rig):
    rig.host.script(start_seconds=6000)
    process = rig.popen("install", "--preset", rig.vllm("one"), "--yes", "--json")

    def look_then_kill():
        assert rig.json("stop", expect=2).error["code"] == "deployment_busy"
        assert rig.status(expect=1)["state"] == "unfinished"
        assert "Loading" in rig.run("logs").stdout
        process.kill()

    strike(process, "wait", look_then_kill, lambda event: event["event"] == "phase")
    rig.json("uninstall", "--yes")
    assert rig.containers() == []


def test_what_docker_brings_back_after_a_failed_stop_or_uninstall_is_reported(rig):
    rig.install(rig.vllm("one"))
    for verb, verdict in ((["stop"], "unhealthy"), (["uninstall", "--yes"], "unfinished")):
        rig.host.stop_docker()
        rig.run(*verb, expect=1)
        rig.host.start_docker()
        status = rig.status(expect=1)
        assert (status["state"], status["hint"]) == (verdict, f"Run `nemoclaw {verb[0]}`.")
    assert rig.json("cache", "prune", "--yes").json["freedBytes"] == 0

    rig.run("uninstall", "--yes")
    rig.host.docker("create", "--name", "mine", str(rig.lab.image("engine")))
    assert not any("image" in it["description"] for it in rig.json("cache", "prune", "--yes").json["removed"])
    rig.host.docker("rm", "mine")
    rig.run("cache", "prune", "--yes")
    assert rig.host.docker("images", "--quiet") == ""


def test_a_rotation_leaves_the_old_key_with_no_engine_behind_the_guard(rig):
    rig.install(rig.vllm("one"))
    old = rig.key()
    rig.run("install", "--listen", rig.host.address, "--yes")

    rig.run("key", "rotate", "--yes")

    assert old not in json.dumps(rig.container())
