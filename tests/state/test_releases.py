"""What any release stored opens whole in this one. The folders here are never edited."""

import json
import shutil

import pytest

from nemoclaw.installer import ledger, state
from nemoclaw.installer.folders import Home
from nemoclaw.records import to_json
from tests.containers.support import STATE
from tests.state.record import HERE, Keeper

RELEASES = sorted(HERE.glob("[0-9]*"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


@each_release
def test_every_field_and_claim_is_read(release):
    homes = [Home(folder.name, folder) for folder in release.iterdir()]

    assert {home.name for home in homes} >= {"default", "container", "unfinished", "cluster"}
    for home in homes:
        assert to_json(state.load(home)) == json.loads(home.state.read_text())
        assert to_json(ledger.claims_of(home)) == json.loads(home.claims.read_text())


@each_release
@pytest.mark.lab
def test_after_an_upgrade_a_deployment_lives_on_but_an_unfinished_plan_is_not_resumed(lab, release):
    user = Keeper(lab)
    shutil.copytree(release, lab.folder / "stored", ignore=shutil.ignore_patterns("cluster"))
    user.host.run(["sh", "-c", 'mkdir -p "$1" && cp -r "$0"/. "$1"', lab.folder / "stored", STATE])

    found = {it["name"]: it["state"] for it in user.json("status", expect=1).json["deployments"]}
    assert found == {"default": "down", "container": "stopped", "unfinished": "unfinished"}
    refusal = user.json("resume", "--name", "unfinished", expect=2).error
    assert refusal["code"] == "revision_changed"
    assert "`nemoclaw install --name unfinished`" in refusal["hint"]
    assert user.json("start").json["deployment"]["endpoint"]["keyFile"]
    assert user.json("rollback").json["deployment"]["endpoint"]["keyFile"] is None
    assert user.json("stop").json["deployment"]["state"] == "stopped"
    for name in found:
        user.run("uninstall", "--purge", "--yes", "--name", name)
    assert user.host.run(["find", ".", "-type", "f"]).stdout == ""


def test_state_from_a_newer_release_is_refused_untouched(user):
    shutil.copytree(RELEASES[-1] / "default", user.state / "default")
    newer = json.dumps({"schemaVersion": state.STATE_SCHEMA_VERSION + 1, "shape": "unknown"})
    (user.state / "default/state.json").write_text(newer)
    before = user.files()

    for command in (["install", "--yes"], ["start"], ["stop"], ["resume"], ["uninstall", "--purge", "--yes"]):
        assert user.json(*command, expect=2).error["code"] == "state_too_new"

    assert (user.files(), (user.state / "default/state.json").read_text()) == (before, newer)
