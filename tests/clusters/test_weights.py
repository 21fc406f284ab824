"""Weights cross the internet once, and go on to a peer over the rails, resumable and checked there."""

import hashlib
import signal
import sys

import pytest

from tests.clusters.rigs import HUB, MIB, ClusterUser
from tests.faults import strike
from tests.lab import dgx
from tests.lab.namespace import wait_for
from tests.standins.hub import Fault

pytestmark = pytest.mark.lab
BLOBS = f"{HUB}/models--lab--m/blobs"
SIZE = 12 * MIB


@pytest.fixture
def user(lab):
    return ClusterUser(lab, dgx.sparks(lab))


def shards(user):
    """Each shard's name in the repository, and its blob on the worker."""
    files = sorted((user.lab.folder / "models/m").glob("*.safetensors"))
    return [(it, user.worker.path(f"{BLOBS}/{hashlib.sha256(it.read_bytes()).hexdigest()}")) for it in files]


def test_a_file_goes_over_the_rail_while_the_next_downloads(user):
    install = user.offer("m", sizes=(SIZE, SIZE))
    (first, first_blob), (second, second_blob) = shards(user)
    user.lab.hub.faults[second.name] = [Fault(status=503, forever=True)]
    with user.popen(*install) as process:
        wait_for(first_blob.exists, 120)
        assert not second_blob.exists()
        user.lab.hub.faults.clear()
        assert process.wait() == 0, process.communicate()
    assert all(user.lab.hub.served[it.name] < 1.1 * SIZE for it in (first, second))
    assert user.cluster.links[0].bytes_carried() + user.cluster.links[1].bytes_carried() > 2 * SIZE
    scan = "import huggingface_hub as h; c = h.scan_cache_dir(); print(c.warnings, c.size_on_disk >> 20)"
    assert user.worker.run([sys.executable, "-c", scan]).stdout == "[] 24\n"


@pytest.mark.parametrize("spoiled", [False, True])
def test_a_killed_copy_goes_on_from_what_arrived_unless_that_is_wrong(user, spoiled):
    install, links = user.offer("m", sizes=(SIZE,)), user.cluster.links
    ((source, blob),) = shards(user)
    partial = blob.with_name(f"{blob.name}.nemoclaw.incomplete")

    def kill():
        wait_for(lambda: partial.exists() and partial.stat().st_size > SIZE // 2, 120)
        process.send_signal(signal.SIGKILL)

    for link in links:
        link.throttle(2 * MIB)
    strike(process := user.popen(*install, "--json"), "b/weights", kill)
    wait_for(lambda: user.worker.run(["pgrep", "-u", "tester", "python3"], check=False).returncode)
    if spoiled:
        with partial.open("r+b") as file:
            file.write(b"spoiled")
    for link in links:
        link.throttle(None)
    before = sum(link.bytes_carried() for link in links)
    assert user.json("resume", "--yes").json["deployment"]["healthy"]
    assert blob.read_bytes() == source.read_bytes()
    assert (sum(link.bytes_carried() for link in links) - before > 0.7 * SIZE) == spoiled


def test_what_a_peer_had_before_is_checked_not_sent_and_kept_by_a_purge(user):
    install = user.offer("m", sizes=(SIZE, SIZE))
    (good, good_blob), (bad, bad_blob) = shards(user)
    user.worker.run(["mkdir", "-p", BLOBS])
    user.worker.run(["cp", good, f"{BLOBS}/{good_blob.name}"])
    user.worker.run(["truncate", "--size", bad.stat().st_size, f"{BLOBS}/{bad_blob.name}"])
    user.run(*install)
    assert bad_blob.read_bytes() == bad.read_bytes()
    assert SIZE < sum(link.bytes_carried() for link in user.cluster.links) < 1.5 * SIZE
    user.run("uninstall", "--purge", "--yes")
    assert good_blob.exists()


def test_a_peer_that_cannot_take_them_is_refused_before_any_download(user):
    install, worker = user.offer("m", sizes=(SIZE,)), user.worker

    def refusal():
        error = user.json(*install, expect=2).error
        assert " b" in error["message"]
        return error["code"]

    worker.small_disk(".cache", MIB)
    assert refusal() == "disk_full"
    worker.small_disk(".cache", 100 * MIB)
    worker.run(["mkdir", "-p", worker.home / HUB], user="root")
    assert refusal() == "cache_not_writable"
    worker.run(["chown", "-R", "tester", worker.home / ".cache"], user="root")
    worker.run(["sh", "-c", "iptables -A INPUT -s 10.77.0.0/16 -p tcp --dport 22 -j REJECT"], user="root")
    assert refusal() == "peer_unreachable"
    assert sum(user.lab.hub.served.values()) < MIB
