"""One lab host serves, and another uses it."""

import json

import pytest

from tests.containers.support import STATE, LabUser, Rig
from tests.lab.namespace import wait_for
from tests.sharing.support import SDKS, STARTER, after, certificate, lab_starter, notices, port_of, sdk, tls

pytestmark = pytest.mark.lab
KEY = f"{STATE}/default/run/key"


def pair(lab):
    server, laptop = lab_starter(lab, "server"), LabUser(lab.host("laptop", docker=False))
    laptop.host.trust(server.host)
    return server, laptop


def test_the_official_sdks_stream_through_the_guard_from_another_host(lab):
    server, laptop = pair(lab)
    everywhere = server.json(*STARTER, "--listen", "0.0.0.0")
    endpoint = everywhere.json["deployment"]["endpoint"]
    public = f"http://{server.host.address}:11435/v1"
    assert (endpoint["url"], public in endpoint["reach"]) == ("http://127.0.0.1:11435/v1", True)
    assert "in clear" in notices(everywhere)
    assert [laptop.host.http(f"{public}/models", key=it).status for it in (None, server.key())] == [401, 200]
    laptop.run("connect", "claude-code", "--ssh", "server", "--", *sdk("claude-code"))

    files = certificate(lab.folder, "server", "DNS:server")
    secured = server.json("install", "--yes", *tls(files))
    assert "in clear" not in notices(secured)
    laptop.host.write(KEY, server.key(), mode=0o600)
    for client in SDKS:
        printed = server.run("connect", client).stdout
        assert "https://server:11435" in printed
        assert server.key() not in printed
        laptop.host.run(after(printed, sdk(client)))
    laptop.run("connect", "openai", "--ssh", "server", "--", *sdk("openai"))


def test_a_tunnel_serves_until_its_command_ends_however_that_ends(lab):
    server, laptop = pair(lab)
    assert "On server" in laptop.json("connect", "openai", "--ssh", "server", expect=2).error["message"]
    absent = "connect", "openai", "--ssh", "server", "--remote-nemoclaw", "/no such"
    assert laptop.json(*absent, expect=1).error["code"] == "remote_failed"
    assert server.json("connect", "openai", "--ssh", "laptop", expect=1).error["code"] == "ssh_failed"
    server.json(*STARTER, "--listen", "127.0.0.1")
    laptop.host.write(
        ".ssh/config", "Host *\n  ControlMaster auto\n  ControlPersist 1h\n  RequestTTY force\n"
    )
    server.host.write(".bashrc", "echo Welcome\n")

    def tunnels():
        return laptop.host.run(["ss", "-Htln", "sport", "=", "11435"]).stdout

    with laptop.popen("connect", "openai", "--ssh", "server", "--json") as held:
        line = held.stdout.readline()
        assert server.key() not in line + laptop.host.run(["ps", "axeww"]).stdout
        server.host.write(".bashrc", "")
        laptop.host.write(".ssh/config", "RequestTTY force\n")
        laptop.host.run(after("\n".join(json.loads(line)["shell"]), sdk("openai")))
        assert "127.0.0.1:11435" in tunnels()
        held.kill()
    wait_for(lambda: not tunnels())

    server.run("stop")
    assert laptop.json("connect", "openai", "--ssh", "server", expect=1).error["code"] == "not_running"


def test_a_reused_daemon_is_reported_at_the_address_that_it_really_binds(lab):
    user = lab_starter(lab, "a")

    def daemon(address):
        process = user.host.popen(["ollama", "serve"], env={"OLLAMA_HOST": address, "OLLAMA_NO_CLOUD": "1"})
        wait_for(lambda: user.host.run(["ollama", "list"], check=False).returncode == 0)
        return process

    with daemon("127.0.0.1") as private:
        assert user.json(*STARTER).json["deployment"]["endpoint"]["reach"] == "this machine only"
        private.terminate()
    with daemon("0.0.0.0") as exposed:
        assert "other machines" in user.status()["endpoint"]["reach"]
        assert "this machine only" not in user.run("plan").stdout
        guarded = user.json("install", "--listen", "0.0.0.0", "--yes").json["deployment"]
        assert any("past the guard" in notice for notice in guarded["notices"])
        exposed.terminate()


def test_a_container_that_holds_the_key_is_restarted_only_where_it_must_be(lab):
    rig = Rig(lab)
    local = rig.install(rig.vllm("small")).json["deployment"]
    public = f"http://{rig.host.address}:{port_of(local)}"

    def answers(url, *keys):
        return [rig.host.http(f"{url}/models", key=key).status for key in keys]

    first = rig.key()
    refused = rig.json("key", "rotate", expect=2)
    assert (refused.error["code"], "restarts" in refused.stderr, rig.key()) == ("consent_needed", True, first)
    rig.json("key", "rotate", "--yes")
    second, container = rig.key(), rig.container()["Id"]
    assert answers(local["endpoint"]["url"], first, second) == [401, 200]
    assert rig.json("connect", "codex", expect=1).error["code"] == "route_missing"

    rig.json("install", "--listen", rig.host.address, "--yes")
    assert answers(f"{public}/v1", None, second) == [401, 200]
    assert rig.host.http(f"{public}/invocations", {}, key=second).status == 404
    assert rig.container()["Id"] == container
    rig.json("key", "rotate", "--yes")  # the engine still holds the users' key
    assert answers(local["endpoint"]["url"], second) == [401]
    second, container = rig.key(), rig.container()["Id"]
    rig.json("key", "rotate")
    third = rig.key()
    assert answers(f"{public}/v1", second, third) == [401, 200]
    assert rig.container()["Id"] == container

    assert "is down while" in notices(rig.json("install", "--listen", "off", "--yes"))
    assert answers(local["endpoint"]["url"], second, third) == [401, 200]

    rig.run("stop")
    assert rig.json("key", "rotate").json["deployment"]["state"] == "stopped"
    assert (rig.containers(), rig.key() != third) == ([], True)
