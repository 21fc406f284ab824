"""A cluster is installed, reused, mended, stopped and removed as one."""

import json
import socket

import pytest

from tests.clusters.rigs import ClusterUser
from tests.lab import dgx

pytestmark = pytest.mark.lab


def files_of(host):
    return set(host.run(["find", ".", "-not", "-path", "./.ssh/*"]).stdout.split())


def variables(container):
    return dict(it.split("=", 1) for it in container["Config"]["Env"])


@pytest.mark.parametrize("cluster", [dgx.sparks, dgx.stations])
def test_a_pair_from_install_to_purge(lab, cluster):
    user = ClusterUser(lab, cluster(lab))
    install, before = user.offer("pair"), files_of(user.worker)
    installed = user.json(*install)
    assert installed.json["deployment"]["healthy"]
    order = [it["step"] for it in installed.events if it.get("event") == "done"]
    assert order.index("b/vllm") < order.index("local/vllm")

    head, worker = user.ranks()
    assert variables(head)["VLLM_API_KEY"] == user.key()
    assert user.key() not in json.dumps(worker)
    assert {it["HostConfig"]["RestartPolicy"]["Name"] for it in (head, worker)} <= {"", "no"}
    reach = user.worker.run(["curl", "-s", "http://10.77.0.1:8000/health"], check=False)
    assert reach.returncode == 7, "the API must be refused on the rails"
    assert [(it["node"], it["running"]) for it in user.status()["ranks"]] == [("local", True), ("b", True)]
    logs = {it["service"]: it["lines"] for it in user.json("logs").json["logs"]}
    assert logs.keys() == {"local/vllm", "b/vllm"}
    assert all(logs.values())

    ids, logins = user.running(), user.worker.log("sshd").count("Accepted")
    assert user.json("install", "--yes").acted == {"local/verify"}
    assert user.running() == ids
    assert user.worker.log("sshd").count("Accepted") == logins + 1

    user.worker.docker("kill", *ids[1])
    assert user.host.http("http://127.0.0.1:8000/health").status == 200
    lost = user.status(expect=1)
    assert (lost["state"], [it["running"] for it in lost["ranks"]]) == ("unhealthy", [True, False])
    assert "on b" in lost["message"]
    assert user.json("start").json["deployment"]["healthy"]
    assert all(now and now != then for now, then in zip(user.running(), ids, strict=True))

    user.run("stop")
    assert not user.leftovers()
    user.run("start")
    user.run("uninstall", "--purge", "--yes")
    assert not user.leftovers()
    assert not user.worker.docker("images", "--quiet")
    assert files_of(user.worker) == before


def test_eight_sparks_serve_as_one(lab):
    user = ClusterUser(lab, dgx.sparks(lab, 8))
    assert user.json(*user.offer("eight")).json["deployment"]["healthy"]
    assert [it["node"] for it in user.status()["ranks"]] == ["local", *"bcdefgh"]
    assert user.run("logs").stdout.count("joined from 10.77.0.") == 7
    (shard,) = (lab.folder / "models/eight").glob("*.safetensors")
    assert lab.hub.served[shard.name] < 2 * shard.stat().st_size

    user.hosts[4].docker("kill", *user.running()[4])
    assert [it["node"] for it in user.status(expect=1)["ranks"] if not it["running"]] == ["e"]
    user.run("uninstall", "--yes")
    assert not user.leftovers()


def test_a_peer_s_trouble_neither_ends_status_nor_lets_a_rotation_stop_the_pair(lab):
    user = ClusterUser(lab, dgx.sparks(lab))
    install = user.offer("pair")
    with user.host.network(), socket.create_server(("10.77.0.1", 25000)):
        assert user.json(*install, expect=2).error["hint"] == "Free it: the nodes meet there."
    user.run(*install, "--listen", "0.0.0.0")
    running, key = user.running(), user.key()

    user.worker.start_sshd()  # with a new host key

    assert user.status(expect=1)["state"] == "unhealthy"
    assert user.json("key", "rotate", "--yes", expect=2).error["code"] == "host_key_changed"
    assert (user.running(), user.key()) == (running, key)
