"""Models from a real registry, on our own daemon and on one that the user was already running."""

import shutil

import pytest

from tests import ollama
from tests.catalogs import variant, write_catalog
from tests.user import free_port

pytestmark = pytest.mark.engine


@pytest.fixture
def tiers(user, registry, tmp_path):
    plain = {"preset": {"priority": 200}, "recipe": {"model.toolCalls": False}}
    user.catalog = write_catalog(
        tmp_path,
        ollama.pulled("tools", f"{registry.address}/lab/smol:tools"),
        ollama.pulled("plain", f"{registry.address}/lab/smol:plain", **plain),
        variant("ollama.starter", "liar", recipe={"model.toolCalls": True}),  # which its model cannot make
    )


def move_tag(registry):
    labels = registry.storage / "repositories/lab/smol/_manifests/tags"
    shutil.copy(labels / "plain/current/link", labels / "tools/current/link")


def test_a_pulled_model_is_replaced_rolled_back_and_kept_when_its_successor_fails(
    with_ollama, tiers, starter_hub
):
    user = with_ollama
    first = user.json("install", "--yes")
    assert any("new to the catalog" in notice for notice in first.events[0]["notices"])
    assert first.json["deployment"]["selection"]["source"] == "automatic"

    swapped = user.json("install", "--preset", "plain", "--yes")
    assert "preset: tools -> plain" in swapped.events[0]["changes"]
    assert swapped.acted == {"pull", "create", "load", "verify"}
    assert swapped.json["deployment"]["endpoint"] == first.json["deployment"]["endpoint"]
    assert user.json("rollback").json["deployment"]["preset"] == "tools"

    error = user.json("install", "--preset", "liar", "--yes", expect=1).error
    assert (error["code"], error["rolledBackTo"]) == ("tool_calls_failed", "tools")
    assert (user.status()["preset"], user.json("install").acted) == ("tools", {"verify"})


def test_an_error_inside_a_200_stream_fails_the_pull(with_ollama, tiers, registry):
    (largest,) = (path for path in registry.storage.glob("blobs/*/*/*/data") if path.stat().st_size > 1e6)
    largest.unlink()

    error = with_ollama.json("install", "--yes", expect=1).error

    assert error["message"].startswith("Ollama could not pull")
    assert "200 |" in next(
        line for line in with_ollama.run("logs").stdout.splitlines() if "/api/pull" in line
    )
    assert with_ollama.status(expect=1)["state"] == "unfinished"

    move_tag(registry)
    error = with_ollama.json("resume", expect=2).error
    assert (error["code"], "--upgrade" in error["hint"]) == ("model_changed", True)


def test_a_tag_that_the_registry_lacks_is_refused_before_consent(with_ollama, registry):
    error = with_ollama.json(
        "install", "--model", f"{registry.address}/lab/smol:none", "--yes", expect=2
    ).error

    assert error["code"] == "model_not_found"
    assert list(with_ollama.home.iterdir()) == []


def test_the_starter_leaves_a_running_daemon_s_tags_as_they_were(user, own_daemon, starter_hub):
    theirs = ollama.tags(own_daemon)

    installed = user.json("install", "--preset", "ollama.starter", "--yes")

    assert installed.json["deployment"]["endpoint"]["url"] == f"http://{own_daemon}/v1"
    assert any("may evict" in notice for notice in installed.events[0]["notices"])
    assert user.processes() == []
    assert ollama.tags(own_daemon).items() > theirs.items()
    ollama.api(own_daemon, "generate", {"model": "nemoclaw/default", "keep_alive": 0})
    while ollama.api(own_daemon, "ps")["models"]:
        pass
    assert (user.status()["state"], ollama.api(own_daemon, "ps")["models"]) == ("idle", [])
    assert user.json("status", "--deep").json["deployments"][0]["state"] == "serving"
    user.run("uninstall", "--yes")
    assert ollama.tags(own_daemon) == theirs


def test_a_tag_that_the_user_has_is_never_pulled_again_or_deleted(user, own_daemon, tiers, registry):
    ollama.api(
        own_daemon, "pull", {"model": f"{registry.address}/lab/smol:tools", "insecure": True, "stream": False}
    )
    theirs = ollama.tags(own_daemon)
    move_tag(registry)

    assert "pull" not in user.json("install", "--yes").acted
    assert "pull" in user.json("install", "--preset", "plain", "--yes").acted
    user.run("uninstall", "--purge", "--yes")

    assert ollama.tags(own_daemon) == theirs


def test_a_model_of_our_name_that_we_did_not_make_is_left_alone(user, own_daemon, starter_hub):
    ollama.create({"OLLAMA_HOST": own_daemon, "HOME": str(user.folder)}, "nemoclaw/default")

    assert user.json("install", "--preset", "ollama.starter", "--yes", expect=2).error["code"] == "name_taken"


def test_a_context_beyond_the_model_s_is_never_called_ready(with_ollama, registry):
    tag = f"{registry.address}/lab/smol:plain"

    error = with_ollama.json("install", "--model", tag, "--context", "16k", "--yes", expect=1).error

    assert error["code"] == "context_too_small"
    assert "at most 8,192 tokens, not the planned 16,000" in error["message"]


def test_what_a_held_tag_cannot_do_is_refused_before_consent(user, own_daemon):
    assert (
        user.json("install", "--model", "mine:latest", "--agent", "--yes", expect=2).error["code"]
        == "context_too_small"
    )


def test_dropping_the_guard_leaves_the_model_on_the_user_s_daemon(user, own_daemon):
    user.run("install", "--model", "mine:latest", "--listen", "127.0.0.1", "--port", free_port(), "--yes")

    endpoint = user.json("install", "--listen", "off", "--yes").json["deployment"]["endpoint"]

    assert endpoint["url"] == f"http://{own_daemon}/v1"
