"""A saved plan starts only on the machines and the rails that it was made for."""

from dataclasses import replace

import pytest

from tests import machines
from tests.clusters.rigs import ClusterUser
from tests.lab import dgx
from tests.standins import nvml

pytestmark = pytest.mark.lab


@pytest.fixture
def user(lab):
    user = ClusterUser(lab, dgx.sparks(lab))
    user.json(*user.offer("first"))
    return user


def refused(user, command, code):
    error = user.json(command, expect=2).error
    assert error["code"] == code, error
    return error


def move_gid(host):
    move = 'cd "$0"; for it in gids gid_attrs/types gid_attrs/ndevs; do mv $it/3 $it/4; done'
    host.run(["sh", "-ec", move, "/sys/class/infiniband/roceP2p1s0f0/ports/1"], user="root")


def test_a_moved_gid_index_or_mtu_stops_a_start_and_install_plans_anew(user):
    user.json("stop")
    user.worker.ip("link set enp1s0f0np0 mtu 1500")
    assert "enp1s0f0np0 on b has MTU 1500" in refused(user, "start", "topology_unqualified")["message"]
    user.worker.ip("link set enp1s0f0np0 mtu 9000")

    move_gid(user.worker)
    for command in ("start", "resume"):
        error = refused(user, command, "topology_changed")
        assert "GID index of enP2p1s0f0np0 on b is 4, and was 3" in error["message"]
        assert "`nemoclaw install`" in error["hint"]
    assert user.running() == [[], []]

    assert user.json("install", "--yes").json["deployment"]["healthy"]
    assert ["NCCL_IB_GID_INDEX=4" in rank["Config"]["Env"] for rank in user.ranks()] == [False, True]
    serving = user.running()
    refused(user, "rollback", "topology_changed")
    assert user.running() == serving


def test_a_failed_install_does_not_go_back_to_a_plan_for_other_rails(user):
    move_gid(user.worker)
    user.host.script(die="cuda_oom")
    error = user.json("install", "--yes", expect=1).error
    assert "back failed too: The rails have changed" in error["message"]
    assert user.running() == [[], []]


def test_another_machine_under_the_peers_name_is_refused(user):
    user.json("stop")
    user.worker.start_sshd()
    user.host.write(".ssh/known_hosts", "")
    user.host.trust(user.worker)
    assert "a host key" in refused(user, "start", "cluster_changed")["message"]

    folder = user.lab.folder / "driver"
    nvml.install(folder, nvml.Driver((replace(machines.GB10, uuid="GPU-another"),)))
    user.worker.write("/usr/lib/nvml.conf", (folder / "nvml.conf").read_text(), user="root")
    for command in ("start", "resume"):
        assert "b has another GPU" in refused(user, command, "cluster_changed")["message"]
    assert user.running() == [[], []]


def test_a_preset_for_one_host_ends_the_cluster(user):
    single = user.offer("alone", like="vllm.dgx-spark-gb10.single.nemotron-3-nano-4b-fp8")
    assert user.json(*single).json["deployment"]["healthy"]
    assert [len(ids) for ids in user.running()] == [1, 0]
