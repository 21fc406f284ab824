"""A deployment's life on our own daemon."""

import json
import os
import select
import signal
import socket
import stat
from urllib.parse import urlsplit

import psutil
import pytest
from huggingface_hub import hf_hub_download, scan_cache_dir

from tests import assets
from tests.standins.hub import Fault

pytestmark = pytest.mark.engine
STARTER = ("install", "--preset", "ollama.starter", "--yes")


def daemon_of(user):
    (daemon,) = (process for process in user.processes() if process.cmdline()[1:] == ["serve"])
    return daemon


def test_a_deployment_is_watched_mended_stopped_and_removed(with_ollama, starter_hub):
    user = with_ollama
    cache = user.home / ".cache/huggingface/hub"
    pinned = {"repo_id": assets.STARTER_REPO, "revision": assets.STARTER_REVISION}
    for name in ("config.json", "vocab.json"):  # the user's own: one that we need, one that we do not
        hf_hub_download(filename=name, cache_dir=cache, endpoint=starter_hub.url, **pinned)
    theirs = user.files()
    starter_hub.served.clear()

    proxied = {
        "http_proxy": user.nowhere,
        "no_proxy": starter_hub.url.removeprefix("http://"),
        "HF_TOKEN": "hf_x",
    }
    installed = user.json(*STARTER, env=proxied).json["deployment"]

    assert (installed["state"], installed["endpoint"]["keyFile"]) == ("serving", None)
    assert set(starter_hub.served) - {"tree"} == {
        "model.safetensors",
        "tokenizer.json",
        "tokenizer_config.json",
    }
    assert scan_cache_dir(cache).warnings == []
    daemon = daemon_of(user)
    assert os.getsid(daemon.pid) == daemon.pid
    assert daemon.environ()["OLLAMA_NO_CLOUD"] == "1"
    assert "HF_TOKEN" not in daemon.environ()
    assert {link.laddr.ip for link in daemon.net_connections() if link.status == "LISTEN"} == {"127.0.0.1"}
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in user.state.rglob("*"))
    assert user.json("chat", "--max-tokens", 8, input="Say hello.").json["reply"]
    assert "/v1/chat/completions" in user.run("logs").stdout

    before = user.processes()
    daemon.kill()
    psutil.wait_procs([daemon], timeout=2)
    down = user.status(expect=1)
    assert (down["state"], down["healthy"], down["hint"]) == ("down", False, "Run `nemoclaw start`.")
    assert user.json("start").acted == {"ollama", "wait", "load", "verify"}
    assert user.status()["healthy"]
    assert not set(before) & set(user.processes()), "the dead daemon's runner was left behind"

    user.run("stop")
    assert user.processes() == []
    assert user.status(expect=1)["state"] == "stopped"
    user.run("uninstall", "--yes")
    assert user.json("status", expect=1).json["deployments"] == []
    assert user.json(*STARTER).acted == {"ollama", "wait", "load", "verify"}

    user.run("uninstall", "--purge", "--yes")
    assert user.processes() == []
    assert user.files() - theirs <= {path for path in user.files() if path.parent.name == "trees"}
    assert theirs <= user.files()


def test_two_deployments_share_downloads_until_the_last_is_purged(with_ollama, starter_hub):
    user = with_ollama
    first = user.json(*STARTER).json["deployment"]["endpoint"]["url"]
    user.run("stop")
    second = user.json(*STARTER, "--name", " Other ")

    assert "weights" not in second.acted
    assert second.json["deployment"]["endpoint"]["url"] != first, "a stopped deployment keeps its port"
    user.run("uninstall", "--purge", "--yes")
    assert user.json("install", "--name", "other").acted == {"verify"}
    user.run("uninstall", "--purge", "--yes", "--name", "other")
    assert list(user.home.glob(".cache/*")) == []
    assert user.files() == set()


def test_a_damaged_state_file_is_named_and_nothing_is_lost(with_ollama, starter_hub):
    user = with_ollama
    user.run(*STARTER)
    path = user.state / "default/state.json"
    saved = path.read_text()
    moved = json.loads(saved)
    moved["current"]["plan"]["engineUrl"] += "0"
    for damage in (json.dumps(moved), "", "[]", saved[:500]):
        path.write_text(damage)
        assert user.status(expect=1)["state"] == "damaged"
        assert user.json("start", expect=2).error["code"] == "state_damaged"
    assert "`nemoclaw uninstall`" in user.json(*STARTER, expect=2).error["hint"]

    user.run("uninstall", "--yes")

    assert user.processes() == []
    assert [kept.read_text() for kept in path.parent.glob("state.damaged-*")] == [saved[:500]]
    assert not user.json(*STARTER).acted & {"weights", "create"}


def test_a_second_install_is_refused_while_the_first_runs_and_ctrl_c_keeps_its_bytes(
    with_ollama, starter_hub
):
    user = with_ollama
    starter_hub.rate = 20e6
    with user.popen(*STARTER, "--json") as first:
        next(line for line in first.stdout if json.loads(line).get("bytes", 0) > 5e6)
        starter_hub.rate = 1e6
        for command in (STARTER, ["resume"], ["stop"]):
            assert user.json(*command, expect=2).error["code"] == "deployment_busy"
        assert user.status(expect=1)["state"] == "unfinished"
        first.send_signal(signal.SIGHUP)
        last = json.loads(first.stdout.readlines()[-1])
    assert (first.returncode, last["error"]["code"]) == (130, "interrupted")
    assert "`nemoclaw resume`" in last["error"]["hint"]
    assert user.json("plan").json["preflight"]["downloads"]["weights"] < 269e6
    starter_hub.rate = None
    assert user.json("resume").json["deployment"]["healthy"]


def test_a_corrupt_download_fails_and_resume_fetches_it_again(with_ollama, starter_hub):
    user = with_ollama
    starter_hub.faults["tokenizer.json"] = [Fault(corrupt=True, forever=True)]

    error = user.json(*STARTER, expect=1).error

    assert error["code"] == "download_corrupt"
    assert "nemoclaw resume" in error["hint"]
    assert user.processes() == []
    starter_hub.faults.clear()
    assert user.json("resume").json["deployment"]["healthy"]


def test_every_problem_is_reported_together_and_nothing_is_written(with_ollama):
    user = with_ollama
    with socket.create_server(("127.0.0.1", 0)) as taken:
        error = user.json(*STARTER, "--port", taken.getsockname()[1], expect=2).error

    problems = {problem["code"]: problem for problem in error["problems"]}
    assert set(problems) == {"hub_unreachable", "port_taken"}
    assert f"pid {os.getpid()}" in problems["port_taken"]["message"]
    assert list(user.home.iterdir()) == []


def test_nothing_is_changed_without_consent(with_ollama, starter_hub):
    user = with_ollama
    error = user.json(
        "install", "--preset", "ollama.starter", expect=2, env={"NEMOCLAW_NON_INTERACTIVE": "1"}
    ).error

    assert (error["code"], error["hint"]) == ("consent_needed", "Add --yes to agree.")
    assert list(user.home.iterdir()) == []
    assert sum(starter_hub.served.values()) < 1000


def test_a_taken_default_port_moves_to_the_next_free_one(with_ollama):
    def planned():
        return with_ollama.json("plan", "--preset", "ollama.starter").json["plan"]["nodes"][0]["services"][0][
            "port"
        ]

    usual = planned()
    with socket.create_server(("127.0.0.1", usual)):
        assert planned() > usual


def test_nothing_is_sent_to_the_port_of_a_deployment_that_is_down(with_ollama, starter_hub):
    user = with_ollama
    port = urlsplit(user.json(*STARTER).json["deployment"]["endpoint"]["url"]).port
    for halt in (lambda: daemon_of(user).terminate(), lambda: user.run("stop")):
        running = user.processes()
        halt()
        psutil.wait_procs(running, timeout=5)
        with socket.create_server(("127.0.0.1", port)) as stranger:
            for command in (["chat", "private"], ["connect", "openai"], ["bench"]):
                assert user.json(*command, expect=1).error["code"] == "not_running"
            assert select.select([stranger], [], [], 0)[0] == []


def test_a_damaged_import_is_made_again_and_a_damaged_list_of_claims_is_named(with_ollama, starter_hub):
    user = with_ollama
    user.run(*STARTER)
    user.run("stop")
    os.truncate(max(user.home.rglob("models/blobs/*"), key=lambda blob: blob.stat().st_size), 10**8)

    assert "`nemoclaw install`" in user.json("start", expect=1).error["hint"]
    assert "create" in user.json("install", "--yes").acted

    claims = user.state / "default/claims.json"
    intact = claims.read_text()
    claims.write_text("{")
    for command in (["cache"], ["uninstall", "--purge", "--yes"]):
        assert str(claims) in user.json(*command, expect=2).error["message"]
    claims.write_text(intact)

    (repository,) = user.home.glob(".cache/huggingface/hub/models--*")
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(assets.STARTER_REVISION)  # as the user's own download would
    kept = user.json("uninstall", "--purge", "--yes").json["kept"]
    assert [words.split()[0] for words in kept] == [assets.STARTER_REPO]
