"""Every step of a cluster is struck; a node that fails takes all back, and one that is away is remembered."""

import time

import pytest

from tests.clusters.rigs import MIB, ClusterUser
from tests.containers.support import LabUser
from tests.faults import CTRL_C, KILL, Fault, matrix, strike
from tests.lab import dgx
from tests.lab.namespace import wait_for
from tests.standins import hub

pytestmark = [pytest.mark.lab, pytest.mark.timeout(1800)]
OF_ONE_HOST = {"local/image", "local/gpu-check", "local/weights"}  # struck in tests/containers


@pytest.fixture
def user(lab):
    return ClusterUser(lab, dgx.sparks(lab))


def kills(_):
    return lambda step: KILL


def interrupts(_):
    return lambda step: CTRL_C


def failures(user):
    """A step that is missing here fails the test, so a new one cannot stay out of the matrix."""
    head, worker, links, files = user.host, user.worker, user.cluster.links, user.lab.hub.faults

    def hold_the_download():
        files["config.json"] = [hub.Fault(status=503, forever=True)]

    def rails(action):
        return lambda *_: [getattr(link, action)() for link in links]

    def mtu(size):
        worker.ip(*(f"link set {link.ends[1][1]} mtu {size}" for link in links))

    def shrink_mtu(_):
        mtu(1500)
        time.sleep(5)  # after which the first qualification counts as old
        files.clear()

    def cut_rails(_):
        rails("cut")()
        files.clear()

    def lose_docker(_):
        worker.stop_docker()

    def restore_docker():
        worker.uplink.throttle(None)
        worker.start_docker()

    def squat(_):
        wait_for(lambda: worker.docker("images", "--quiet"), 300)
        worker.docker("create", "--name=nemoclaw-2000-default-vllm", user.lab.image("engine"))
        files.clear()

    def engines(**behaviour):
        return lambda: [host.script(**behaviour) for host in user.hosts]

    def kill_worker(_):
        worker.docker("kill", *user.running()[1])

    held, fetch = hold_the_download, "local/weights"
    return {
        "b/image": Fault(lambda: worker.uplink.throttle(MIB // 8), lose_docker, restore_docker),
        "b/gpu-check": Fault(
            worker.break_gpu_hook, mend=lambda: worker.break_gpu_hook(""), code="gpu_container_failed"
        ),
        "b/weights": Fault(held, cut_rails, rails("mend"), code="peer_unreachable"),
        "local/line-up": Fault(held, shrink_mtu, lambda: mtu(9000), at=fetch, code="topology_unqualified"),
        "b/vllm": Fault(
            held, squat, lambda: worker.docker("rm", *user.leftovers()), at=fetch, code="container_name_taken"
        ),
        "local/vllm": None,  # as on one host
        "local/wait": Fault(engines(start_seconds=600), kill_worker, engines(), code="engine_died"),
        "local/verify": Fault(lambda: head.script(model="other"), mend=engines(), code="completion_failed"),
    }.__getitem__


@pytest.mark.parametrize("kind", [kills, interrupts, failures])
def test_resume_ends_with_one_container_on_each_node(user, kind):
    fault_for, struck = kind(user), []
    intent = user.offer("pair")[2:]
    for step in matrix(user, intent, lambda step: step not in OF_ONE_HOST and fault_for(step)):
        assert [len(LabUser(host).containers()) for host in user.hosts] == [1, 1], step
        struck.append(step)
    assert {"b/weights", "local/line-up", "b/vllm", "local/wait"} <= set(struck)


def test_a_failing_worker_takes_all_back_at_install_and_at_start(user):
    install = user.offer("pair")
    user.host.script(start_seconds=600)
    user.worker.script(die="cuda_oom")
    error = user.json(*install, expect=1).error
    assert "on b" in error["message"]
    assert "CUDA out of memory" in error["message"]
    assert not user.leftovers()
    assert "b/vllm | torch.OutOfMemoryError" in user.run("logs").stdout

    for host in user.hosts:
        host.script()
    user.run("resume", "--yes")
    user.run("stop")
    user.host.script(start_seconds=600)
    user.worker.script(die="cuda_oom")
    assert user.json("start", expect=1).error["code"] == "engine_died"
    assert not user.leftovers()


def test_a_link_that_goes_silent_is_noticed_and_what_is_left_is_remembered(user):
    install = user.offer("pair")
    user.host.script(start_seconds=600)
    events = strike(user.popen(*install, "--json"), "local/wait", user.worker.uplink.cut)
    assert events[-1]["error"]["code"] == "peer_unreachable"
    assert any("left on b" in it.get("message", "") for it in events)
    assert [len(it) for it in user.running()] == [0, 1]
    user.worker.uplink.mend()
    user.run("uninstall", "--yes")
    assert not user.leftovers()


def test_a_node_that_is_away_holds_up_no_command(user):
    user.run(*user.offer("pair"))
    user.worker.stop_sshd()
    status = user.status(expect=1)
    assert [it["running"] for it in status["ranks"]] == [True, False]
    assert "b cannot be reached" in status["message"]
    logs = user.run("logs", expect=1).stdout
    assert "local/vllm | INFO Starting vLLM" in logs
    assert "b/vllm | (This log cannot be read." in logs
    assert user.json("start", expect=2).error["code"] == "peer_unreachable"
    assert user.json("stop", expect=1).error["code"] == "stop_unfinished"
    assert [len(it) for it in user.running()] == [0, 1]
    error = user.json("uninstall", "--yes", expect=1).error
    assert (error["code"], "on b" in error["message"]) == ("uninstall_unfinished", True)
    user.worker.start_sshd(same_key=True)
    user.run("uninstall", "--yes")
    assert not user.leftovers()
    assert user.json("uninstall", "--yes", expect=2).error["code"] == "not_installed"


def test_a_swapped_peer_is_refused_even_once_its_key_is_trusted(user):
    user.run(*user.offer("pair"))
    user.run("stop")
    user.worker.start_sshd()
    assert user.json("start", expect=2).error["code"] == "host_key_changed"
    user.host.run(["rm", ".ssh/known_hosts"])
    user.host.trust(user.worker)
    assert user.json("start", expect=2).error["code"] == "cluster_changed"
    assert not user.leftovers()
    assert user.json("install", "--yes").json["deployment"]["healthy"]
    user.run("start")
