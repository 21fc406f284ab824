"""A disk that is too small from the start, and one that fills up on the way."""

import json

import pytest

from tests import assets
from tests.faults import strike

pytestmark = [pytest.mark.engine, pytest.mark.lab]
STARTER = ("install", "--preset", "ollama.starter", "--yes", "--json")


def last(text):
    return json.loads(text.splitlines()[-1])


def test_a_full_disk_is_refused_early_or_fails_without_losing_what_arrived(lab):
    host = lab.host("a", docker=False)
    lab.hub.add_repo(assets.STARTER_REPO, assets.STARTER_REVISION, assets.starter_model())
    with_ollama = {"PATH": f"{assets.ollama().parent}:{host.run(['printenv', 'PATH']).stdout.strip()}"}
    host.small_disk(".cache", 100 << 20)

    refused = host.nemoclaw(*STARTER, env=with_ollama)

    assert (refused.returncode, last(refused.stdout)["error"]["code"]) == (2, "disk_full")
    assert "needs 271 MB on /home/tester/.cache, which has 105 MB free" in refused.stdout
    assert sum(lab.hub.served.values()) < 1e6

    host.small_disk(".cache", 300 << 20)
    lab.hub.rate = 50e6
    install = host.popen(["nemoclaw", *STARTER], env=with_ollama)
    events = strike(install, "weights", lambda: host.small_disk(".cache", 200 << 20))
    assert (install.returncode, events[-1]["error"]["code"]) == (1, "disk_full")

    lab.hub.rate = None
    host.small_disk(".cache", 300 << 20)
    assert last(host.nemoclaw("resume", "--json", env=with_ollama).stdout)["deployment"]["healthy"]
    assert lab.hub.served["model.safetensors"] < 269_060_552 + (64 << 20)
