"""A pair of Stations takes the place of a single one, which is back if the pair fails."""

import signal

import pytest

from tests.clusters.rigs import SINGLE_STATION, ClusterUser
from tests.containers.support import LABEL
from tests.faults import strike
from tests.lab import dgx

pytestmark = pytest.mark.lab
LEGACY = "nemoclaw-vllm"


@pytest.fixture
def user(lab):
    return ClusterUser(lab, dgx.stations(lab))


def run_legacy(user, *labels):
    """As the TypeScript NemoClaw leaves it: on port 8000, and holding nearly all of the GPU."""
    options = ["--detach", f"--name={LEGACY}", "-p127.0.0.1:8000:8000", "--restart=unless-stopped"]
    options += ["--stop-signal=KILL", "--entrypoint=sleep", *(f"--label={LABEL}{it}" for it in labels)]
    user.host.docker("run", *options, user.lab.image("engine"), "9999")
    answers = user.host.path("/usr/lib/nvml.conf").read_text()
    (line,) = (it for it in answers.splitlines() if it.startswith("0.memory"))
    total = int(line.split()[2])
    user.host.write(
        "/usr/lib/nvml.conf", answers.replace(line, f"0.memory 0 {total} {total // 12}"), user="root"
    )
    return lambda: user.host.write("/usr/lib/nvml.conf", answers, user="root")


def legacy_runs(user):
    return user.host.inspect(LEGACY)["State"]["Running"]


def test_our_single_station_is_replaced_restored_and_rolled_back_to(user):
    single, pair = user.offer("single", like=SINGLE_STATION), user.offer("pair")
    user.run(*single)
    key = user.key()
    user.host.script("lab/pair", die="cuda_oom")
    assert user.json(*pair, expect=1).error["rolledBackTo"] == "vllm.single"
    assert [len(it) for it in user.running()] == [1, 0]
    assert user.status()["endpoint"]["model"] == "single"

    user.host.script("lab/pair")
    user.run(*pair)
    assert (user.status()["endpoint"]["model"], user.key()) == ("pair", key)

    user.worker.stop_sshd()
    events = user.json("rollback").events
    assert any("left on b" in it.get("message", "") for it in events)
    assert user.status()["endpoint"]["model"] == "single"


def test_the_legacy_container_is_disclosed_stopped_late_and_restored_on_failure(user):
    pair = user.offer("pair")
    free_the_gpu = run_legacy(user, "managed-vllm=true")
    assert f"docker rm {LEGACY}" in " ".join(user.run("plan", *pair[2:]).stdout.split())
    assert user.json(*pair[:1], *pair[2:], expect=2).error["code"] == "consent_needed"
    assert legacy_runs(user)

    user.host.script(die="cuda_oom")
    events = strike(user.popen(*pair, "--json"), "local/legacy", free_the_gpu)
    done = [it["step"] for it in events if it.get("event") == "done"]
    assert done.index("b/vllm") < done.index("local/legacy")
    assert events[-1]["error"]["code"] == "engine_died"
    assert (legacy_runs(user), user.leftovers()) == (True, [LEGACY])

    user.host.script(start_seconds=600)
    process = user.popen("resume", "--yes", "--json")
    strike(process, "local/wait", lambda: process.send_signal(signal.SIGKILL))
    assert not legacy_runs(user)
    user.run("uninstall", "--yes")
    assert legacy_runs(user)

    user.host.script()
    assert user.json(*pair).json["deployment"]["endpoint"]["url"] == "http://127.0.0.1:8000/v1"
    user.run("uninstall", "--yes")
    assert (legacy_runs(user), user.leftovers()) == (False, [LEGACY])


@pytest.mark.parametrize("labels", [(), ("managed-vllm=true", "vllm-role=head")])
def test_any_other_container_of_that_name_is_left_alone(user, labels):
    pair = user.offer("pair")
    run_legacy(user, *labels)
    user.run(*pair, expect=2)
    assert legacy_runs(user)
