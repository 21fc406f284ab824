"""--listen in front of real Ollama. 127.0.0.2 stands for an address that the engine does not have."""

import socket
import subprocess

import pytest

from tests import assets
from tests.sharing.support import (
    SDKS,
    STARTER,
    answer,
    certificate,
    key_of,
    notices,
    port_of,
    running,
    sdk,
    tls,
)
from tests.user import free_port

pytestmark = pytest.mark.engine


def test_the_guard_comes_and_goes_while_the_endpoint_keeps_its_port(starter):
    port = free_port()
    plain = starter.json(*STARTER, "--port", port).json["deployment"]
    assert starter.json("key", "rotate", expect=2).error["code"] == "no_key"
    loaded = running(starter, "runner")

    with socket.create_server(("127.0.0.2", port)):
        assert starter.json("install", "--listen", "127.0.0.2", expect=2).error["code"] == "port_taken"
    added = starter.json("install", "--listen", "127.0.0.2", "--yes")
    guarded = added.json["deployment"]
    assert guarded["endpoint"]["url"] == f"http://127.0.0.2:{port}/v1"
    assert added.acted == {"guard", "guard-wait", "verify"}
    assert "is down while" not in notices(added)
    assert running(starter, "runner") == loaded
    key = key_of(guarded)
    assert [answer(guarded, it) for it in (None, key)] == [401, 200]
    assert answer(guarded, key, "/api/version") == 404
    assert starter.json("install").acted == {"verify"}

    assert starter.json("key", "rotate").acted == {"verify"}
    assert [answer(guarded, it) for it in (key, key_of(guarded))] == [401, 200]
    key = key_of(guarded)
    assert not any(key in " ".join([*it.cmdline(), *it.environ().values()]) for it in starter.processes())
    assert [it.name for it in starter.state.rglob("*") if it.is_file() and key in it.read_text()] == ["key"]

    moved = starter.json("install", "--listen", "localhost", "--yes")
    assert "is down while" in notices(moved)
    assert moved.json["deployment"]["endpoint"]["url"] == plain["endpoint"]["url"]
    assert [answer(plain, it) for it in (None, key)] == [401, 200]

    dropped = starter.json("install", "--listen", "OFF", "--yes").json["deployment"]
    assert dropped["endpoint"] == plain["endpoint"]
    assert running(starter, "nemoclaw.installer.guard") == []


def test_a_certificate_is_verified_renewed_and_handed_to_every_client(starter, tmp_path):
    files = certificate(tmp_path, "my cert", "DNS:localhost")
    port = free_port()

    printed = starter.run(*STARTER, "--listen", "127.0.0.1", "--port", port, *tls(files)).stdout

    assert starter.status()["endpoint"]["url"] == f"https://localhost:{port}/v1"
    assert "choices" in subprocess.check_output(printed.splitlines()[-1], shell=True, text=True)
    for client in SDKS:
        starter.run("connect", client, "--", *sdk(client))
    assert starter.json("chat", "--max-tokens", 4, "Hello").json["reply"]
    starter.json("bench", "--concurrency", 1, "--requests", 1, "--max-tokens", 4)

    issuer = certificate(tmp_path, "issuer", "DNS:issuer")
    certificate(tmp_path, "my cert", "DNS:localhost", issuer)
    assert starter.status()["healthy"]
    assert "issuer's certificate" in starter.run("connect", "openai").stdout
    files[0].write_text(files[0].read_text() + issuer[0].read_text())
    starter.run("connect", "openai", "--", *sdk("openai"))

    certificate(tmp_path, "my cert", "DNS:another")
    assert "Hostname mismatch" in starter.status(expect=1)["message"]
    clear = starter.json("install", "--tls-certificate", "off", "--yes").json["deployment"]
    assert clear["endpoint"]["url"] == f"http://127.0.0.1:{port}/v1"


def test_a_shared_daemon_is_guarded_and_a_dead_guard_is_not_idle(starter, tmp_path):
    with assets.ollama_daemon(tmp_path) as theirs:
        starter.environment["OLLAMA_HOST"] = theirs["OLLAMA_HOST"]
        installed = starter.json(*STARTER, "--listen", "127.0.0.1", "--port", port := free_port())
        assert "use every model" in notices(installed)
        assert port_of(installed.json["deployment"]) == port
        assert starter.json("plan").json["plan"]["settings"]["source"] == "daemon"

        subprocess.run([assets.ollama(), "stop", "nemoclaw/default"], env=theirs, capture_output=True)
        running(starter, "nemoclaw.installer.guard")[0].kill()

        assert starter.status(expect=1)["state"] == "down"
        assert starter.json("start").json["deployment"]["healthy"]


def test_the_port_is_tested_on_the_address_that_the_guard_will_take(starter):
    with socket.create_server(("127.0.0.2", 0)) as taken:
        asked = "--listen", "127.0.0.2", "--port", taken.getsockname()[1]
        assert starter.json(*STARTER, *asked, expect=2).error["code"] == "port_taken"
    assert starter.files() == set()


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        (["--listen", "0"], "listen_invalid", "not an IP address"),
        (["--listen", "127.0.0.1:8000"], "listen_invalid", "not an IP address"),
        (["--listen", "203.0.113.7"], "listen_invalid", "Cannot listen on 203.0.113.7"),
        (["--listen", "224.0.0.1"], "listen_invalid", "multicast"),
        (["--listen", " "], "invalid_input", "empty"),
        (["--tls-certificate", "a.crt", "--tls-key", "a.key"], "tls_invalid", "together"),
        (["--listen", "127.0.0.1", "--tls-key", "a.key"], "tls_invalid", "together"),
        (["--listen", "127.0.0.1", *tls(["absent.crt", "a.key"])], "tls_invalid", "Cannot read"),
        (["--listen", "127.0.0.1", *tls(["a.crt", "b.key"])], "tls_invalid", "does not belong"),
        (["--listen", "127.0.0.2", *tls(["a.crt", "a.key"])], "tls_invalid", "is for 127.0.0.1"),
    ],
)
def test_what_cannot_be_served_is_refused_before_any_effect(starter, tmp_path, options, code, words):
    for name in "ab":
        certificate(tmp_path, name, "IP:127.0.0.1")
    options = [tmp_path / it if it.endswith((".crt", ".key")) else it for it in options]

    error = starter.json(*STARTER, *options, expect=2).error

    assert (error["code"], words in error["message"]) == (code, True)
    assert starter.files() == set()
