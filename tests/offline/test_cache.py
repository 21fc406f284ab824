"""What is listed as held, and what a prune takes and leaves."""

import shutil

import pytest

from tests import assets
from tests.catalogs import variant, write_catalog
from tests.lab.namespace import wait_for
from tests.standins.hub import Fault

HUB = ".cache/huggingface/hub"


def uses(user):
    items = user.json("cache").json["items"]
    return {it["description"].split()[0]: [use["role"] for use in it["usedBy"]] for it in items}


def test_a_bare_machine_holds_nothing(user):
    assert user.json("cache").json["items"] == user.json("cache", "prune").json["removed"] == []
    assert user.files() == set()


def test_what_was_imported_is_shown_and_pruned_only_with_consent(user, bundle):
    user.json("cache", "import", bundle)
    assert user.json("cache", "list").json["unusedBytes"] == 500_000
    assert "lab/small" in user.run("cache", "prune", expect=2).stdout
    assert user.json("cache", "prune", "--yes").json["freedBytes"] == 500_000
    assert user.files() == set()


def test_what_was_there_before_is_neither_listed_nor_pruned(user, bundle):
    user.json("cache", "import", bundle)
    shutil.rmtree(user.state)
    user.json("cache", "import", bundle)
    assert uses(user) == {}
    user.json("cache", "prune", "--yes")
    assert len(list(user.home.glob(f"{HUB}/*/blobs/*"))) == 2


@pytest.mark.engine
def test_a_running_download_is_safe_and_its_remains_go_after_an_uninstall(user, small, hub):
    user.provide(assets.ollama())
    hub.faults["b.safetensors"] = [Fault(stall_after=50_000)]
    with user.popen("install", "--preset", small, "--yes", "--json") as install:
        wait_for(lambda: hub.served["b.safetensors"] or install.poll() is not None, 120)
        assert install.poll() is None
        assert user.json("cache", "prune", "--yes", expect=2).error["code"] == "deployment_busy"
        install.kill()

    assert uses(user)["lab/small"] == ["pending"]
    assert user.json("cache", "prune", "--yes").json["removed"] == []
    user.json("uninstall", "--yes")
    user.json("cache", "prune", "--yes")
    assert user.files() == set()


@pytest.mark.engine
def test_a_rollback_keeps_its_model_until_it_is_no_longer_one(user, starter_hub, tmp_path):
    user.provide(assets.ollama())
    for name in "abc":
        starter_hub.add_repo(f"lab/{name}", assets.STARTER_REVISION, assets.starter_model())
    presets = (
        variant("ollama.starter", name, {"priority": number}, {"model.id": f"lab/{name}"})
        for number, name in enumerate("abc")
    )
    user.catalog = write_catalog(tmp_path, *presets)
    for name in "abc":
        user.json("install", "--preset", name, "--yes")
    assert [uses(user)[f"lab/{name}"] for name in "abc"] == [[], ["rollback"], ["current"]]

    user.json("cache", "prune", "--yes")

    assert sorted(path.name[-1] for path in user.home.glob(f"{HUB}/models--*")) == ["b", "c"]
    starter_hub.requests.clear()
    assert user.json("rollback").json["deployment"]["preset"] == "b"
    assert starter_hub.requests == []

    (user.state / "default/state.json").write_text("damaged")
    assert uses(user)["lab/c"] == ["unknown"]
