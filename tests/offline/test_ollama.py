"""An Ollama tag and an engine's archive in a bundle, with real Ollama and a real registry."""

import hashlib
import os

import pytest

from tests import assets, ollama
from tests.catalogs import variant, write_catalog
from tests.installer.ollama.conftest import own_daemon, registry  # noqa: F401
from tests.installer.ollama.test_kills import release_archive

pytestmark = pytest.mark.engine


@pytest.fixture
def tag(user, registry, hub, tmp_path):  # noqa: F811
    link = registry.storage / "repositories/lab/smol/_manifests/tags/tools/current/link"
    archive = release_archive()
    file = {"url": hub.add_file(archive), "sha256": hashlib.sha256(archive.read_bytes()).hexdigest()}
    release = {"version": "0.24.0", "os": os.uname().sysname.lower(), "architectures": ["amd64", "arm64"]}
    recipe = {
        "model.knownDigests": [link.read_text().removeprefix("sha256:")],
        "runtime.releases": [release | {"files": [file]}],
    }
    name = f"{registry.address}/lab/smol"
    user.catalog = write_catalog(
        tmp_path,
        ollama.pulled("tier", f"{name}:tools", recipe=recipe),
        ollama.pulled("moved", f"{name}:plain", recipe=recipe, preset={"selection": "explicit-only"}),
    )
    return f"{name}:tools"


def test_a_tag_and_its_engine_are_installed_without_a_request(user, tag, registry, hub, tmp_path):  # noqa: F811
    assert user.json("install", "--yes", "--offline", expect=2).error["missing"] == ["engine", "pull"]
    assert (registry.carried, hub.requests) == (0, [])
    user.json("cache", "export", "--preset", "tier", tmp_path / "bundle")
    before = registry.carried, len(hub.requests)

    user.json("cache", "import", tmp_path / "bundle")
    done = user.json("install", "--yes", "--offline")

    assert any("known to the catalog" in notice for notice in done.events[0]["notices"])
    assert done.json["deployment"]["state"] == "serving"
    user.json("cache", "prune", "--yes")
    user.json("stop")
    user.json("start")
    assert (registry.carried, len(hub.requests)) == before


def test_the_users_daemon_gets_the_tag_and_loses_it_to_a_purge(user, tag, own_daemon, tmp_path):  # noqa: F811
    exported = user.json("cache", "export", "--preset", "tier", "--no-engine", tmp_path / "bundle")
    assert list(exported.json["bundle"]["artifacts"]) == [tag]
    user.json("cache", "import", tmp_path / "bundle")
    user.json("install", "--yes", "--offline")
    assert set(ollama.tags(own_daemon)) == {"mine:latest", tag, "nemoclaw/default:latest"}
    user.json("uninstall", "--purge", "--yes")
    assert (set(ollama.tags(own_daemon)), user.files()) == ({"mine:latest"}, set())


def test_a_prune_takes_from_our_own_store_what_no_rollback_needs(user, tag, starter_hub, tmp_path):
    user.provide(assets.ollama())
    plain = tag.replace(":tools", ":plain")
    user.catalog = write_catalog(
        tmp_path / "three",
        ollama.pulled("first", tag),
        ollama.pulled("second", plain, preset={"priority": 200}, recipe={"model.toolCalls": False}),
        variant("ollama.starter"),
    )
    for preset in ("first", "second", "ollama.starter"):
        endpoint = user.json("install", "--preset", preset, "--yes").json["deployment"]["endpoint"]
    (blobs,) = user.home.glob(".local/share/nemoclaw/deployments/*/ollama/models/blobs")
    (blobs / "sha256-0-partial").write_bytes(b"abandoned")

    assert len(user.json("cache", "prune", "--yes").json["removed"]) == 2

    assert set(ollama.tags(endpoint["url"].split("/")[2])) == {plain, "nemoclaw/default:latest"}
    assert not (blobs / "sha256-0-partial").exists()
    assert user.json("plan", "--preset", "first", "--offline").json["preflight"]["problems"]


def test_a_tag_that_has_moved_is_not_exported(user, tag, tmp_path):
    error = user.json("cache", "export", "--preset", "moved", tmp_path / "bundle", expect=2).error
    assert error["code"] == "model_changed"
    assert not (tmp_path / "bundle").exists()


def test_the_disclosure_says_what_a_rate_limit_cannot_cap(user, tag):
    notices = user.json("install", "--limit-rate", " 1.5 MB/s", expect=2).events[0]["notices"]
    assert "fetched by Ollama cannot be capped" in notices[-1]
