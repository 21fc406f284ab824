"""Every step of a container install is struck, and `resume` ends on the same plan with one container."""

import signal
import socket
import time

import pytest

from tests.containers.support import GIB, corrupt_layer
from tests.faults import CTRL_C, KILL, Fault, matrix, step_ids, strike
from tests.lab.host import DOCKER_ROOT
from tests.standins import hub

pytestmark = pytest.mark.lab
SLOW = 2_000_000  # bytes a second: slow enough for a blow to land in mid-transfer


def failures(rig):
    """A step that is missing here fails the test, so a new one cannot stay out of the matrix."""
    host, files, squatters = rig.host, rig.lab.hub.faults, []
    layer = corrupt_layer(rig.lab)

    def squat(_):
        with host.network():
            squatters.append(socket.create_server(("127.0.0.1", 8000)))

    def spoil(name):
        return lambda: files.update({name: [hub.Fault(corrupt=True, forever=True)]})

    return {
        "image": Fault(layer.__enter__, mend=lambda: layer.__exit__(None, None, None), code="docker_failed"),
        "gpu-check": Fault(
            host.break_gpu_hook, mend=lambda: host.break_gpu_hook(""), code="gpu_container_failed"
        ),
        "components": Fault(spoil("extra-1.0-py3-none-any.whl"), mend=files.clear, code="components_failed"),
        "weights": Fault(spoil("model.safetensors"), mend=files.clear, code="download_corrupt"),
        "vllm": Fault(blow=squat, at="image", mend=lambda: squatters.pop().close(), code="port_taken"),
        "wait": Fault(lambda: host.script(die="cuda_oom"), mend=host.script, code="engine_died"),
        "verify": Fault(lambda: host.script(no_tool_call=True), mend=host.script, code="tool_calls_failed"),
    }.__getitem__


def docker_restarts(rig):
    def restart(_):
        rig.host.restart_docker()
        rig.host.script()

    # The script holds the engine in its start, or in its first completion, until the blow has landed.
    holds = {"wait": {"start_seconds": 600}, "verify": {"hang": True}}
    return lambda step: step != "weights" and Fault(lambda: rig.host.script(**holds.get(step, {})), restart)


def full_disks(rig):
    host = rig.host

    def filling(folder, step):
        def fill(_):
            host.run(
                ["sh", "-c", 'cat /dev/zero > "$0/filler"', host.home / folder], user="root", check=False
            )
            host.uplink.throttle(None)

        def mend():
            host.run(["rm", host.home / folder / "filler"], user="root")

        host.small_disk(folder, GIB // 4)
        return step, Fault(lambda: host.uplink.throttle(SLOW // 10), fill, mend, code="disk_full")

    return dict([filling(DOCKER_ROOT, "image"), filling(".cache", "weights")]).get


def dropped_links(rig):
    link = rig.host.uplink

    def drop(_):
        link.cut()
        time.sleep(1)
        link.mend()
        link.throttle(None)

    return dict.fromkeys(("image", "weights"), Fault(lambda: link.throttle(SLOW), drop)).get


KINDS = {
    "kill -9": lambda _: lambda _: KILL,
    "Ctrl-C": lambda _: lambda _: CTRL_C,
    "failure": failures,
    "Docker restart": docker_restarts,
    "full disk": full_disks,
    "dropped link": dropped_links,
}


@pytest.mark.parametrize("kind", KINDS)
def test_resume_ends_on_the_same_plan_with_no_leftover(rig, kind):
    # pip is slow, so only some kinds have a step for it.
    recipe = rig.component() if kind in ("kill -9", "Ctrl-C", "failure") else None
    preset = rig.vllm("one", size=4_000_000, recipe=recipe)
    struck = []
    for step in matrix(rig, ["--preset", preset], KINDS[kind](rig)):
        assert rig.containers() == ["nemoclaw-2000-default-vllm"], step
        struck.append(step)
    assert len(struck) >= 2
    assert rig.containers() == []


def test_a_swap_that_was_killed_at_any_step_can_be_rolled_back_or_resumed(rig):
    old, new = rig.vllm("old"), rig.llama_cpp("new")
    rig.install(old)
    rig.host.script("llama-server", hang=True)  # so that the swap cannot end before the blow

    def kill_at(step):
        process = rig.popen("install", "--preset", new, "--yes", "--json")
        strike(process, step, lambda: process.send_signal(signal.SIGKILL))

    for step in step_ids(rig.json("plan", "--preset", new).json):
        kill_at(step)
        assert rig.json("rollback").json["deployment"]["preset"] == old, step
        assert rig.containers() == ["nemoclaw-2000-default-vllm"], step
    kill_at("llama-cpp")
    rig.host.script("llama-server")
    assert rig.json("resume").json["deployment"]["preset"] == new
    assert rig.containers() == ["nemoclaw-2000-default-llama-cpp"]
