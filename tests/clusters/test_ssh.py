"""A peer is reached as the user's own ssh would reach it, or refused with the command that mends it."""

import json
import re
import shlex
import sys

import pytest

from tests.lab.lab import Lab
from tests.lab.namespace import wait_for

pytestmark = pytest.mark.lab

FRESH = "rm -rf .ssh .bashrc agent* && cp -a .ssh.kept .ssh"
ELSEWHERE = "mv .ssh/id_ed25519 .ssh/other && mv .ssh/id_ed25519.pub .ssh/other.pub"
LOCKED = "ssh-keygen -q -p -N secret-words -f .ssh/id_ed25519"
AGENT = "eval $(ssh-agent -a ~/agent) && ssh-add -q && rm .ssh/id_ed25519"
DEAD_END = "10.200.0.1"  # the lab's own side, which has no sshd


@pytest.fixture(scope="module")
def hosts():
    with Lab() as lab:
        a, b, c = lab.host("a", docker=False), lab.host("b"), lab.host("c", docker=False)
        c.start_sshd(port=2222)
        lab.rails(b, c)  # a reaches 10.77.0.2 only through b
        for peer in (a, b, c):
            a.trust(peer)
        for host in (a, b):
            host.run(["cp", "-a", ".ssh", ".ssh.kept"])
        yield a, b, c


@pytest.fixture
def a(hosts):
    for host in hosts[:2]:
        host.run(["sh", "-c", FRESH])
    return hosts[0]


@pytest.fixture
def b(hosts, a):
    return hosts[1]


def probe(host, *peers, **options):
    done = host.nemoclaw("probe", "--json", *(f"--peer={peer}" for peer in peers), **options)
    assert not done.stderr
    return done.returncode, json.loads(done.stdout)


def has_docker(node):
    return any(it["id"] == "host.docker.version" and it.get("value") for it in node["report"]["observations"])


def test_every_node_is_probed_over_one_connection_that_leaves_nothing(a, b):
    def files():
        return b.run(["find", ".", "/tmp", "-user", "tester", "-type", "f"], check=False).stdout

    before, logins = files(), b.log("sshd").count("Accepted publickey")
    code, result = probe(a, "b")
    assert code == 0
    assert [(node["id"], has_docker(node)) for node in result["nodes"]] == [("local", False), ("b", True)]
    assert b.log("sshd").count("Accepted publickey") == logins + 1
    assert files() == before
    wait_for(lambda: b.run(["pgrep", "-u", "tester", "python3"], check=False).returncode == 1)
    assert "b is supported" in a.nemoclaw("probe", "--peer", "b").stdout


WORKING = {
    "alias in an included file": ("Include more", "echo 'Host Spark\n HostName b' > .ssh/more", "Spark"),
    "user and address": ("", "", "tester@10.200.0.3"),
    "port": ("Match host c\n Port 2222\nMatch all", "", "c"),
    "hashed known_hosts": ("Port 2222", "ssh-keygen -H", "c"),
    "jump": ("Host far\n HostName 10.77.0.2\n Port 2222\n ProxyJump tester@b:22", "", "far"),
    "two jumps": ("Host far\n HostName 10.77.0.2\n Port 2222\n ProxyJump a,b", "", "far"),
    "proxy command": ("Host far\n HostName 10.77.0.2\n Port 2222\n ProxyCommand ssh -W %h:%p b", "", "far"),
    "host key alias": ("HostKeyAlias b", "ssh-keygen -R 10.200.0.3", "10.200.0.3"),
    "other files": (
        'IdentityFile %d/.ssh/other\nUserKnownHostsFile ~/.ssh/none "~/.ssh/my hosts"',
        f"{ELSEWHERE} && mv .ssh/known_hosts '.ssh/my hosts'",
        "b",
    ),
    "wildcard among odd lines": (
        "",
        "sed -i 's/^b /b*  /; s/^a /@cert-authority * /; s/^10.200.0.2 /@revoked * /' .ssh/known_hosts",
        "b",
    ),
    "RSA key with a certificate": (
        "IdentityFile ~/.ssh/mine\nCertificateFile ~/.ssh/signed",
        "cd .ssh && ssh-keygen -qt rsa -N '' -f mine && ssh-keygen -qs id_ed25519 -I me -n tester mine"
        " && mv mine-cert.pub signed"
        " && ssh -i id_ed25519 b sed -i \"'s/^/cert-authority /'\" .ssh/authorized_keys",
        "b",
    ),
    "expired certificate beside the key": (
        "",
        "ssh-keygen -qs .ssh/id_ed25519 -I me -n tester -V -2d:-1d .ssh/id_ed25519",
        "b",
    ),
    "certificate in the agent": (
        "IdentityAgent ~/agent",
        "ssh-keygen -qs .ssh/id_ed25519 -I me -n tester .ssh/id_ed25519"
        " && ssh b sed -i \"'s/^/cert-authority /'\" .ssh/authorized_keys"
        f" && {AGENT} .ssh/id_ed25519-cert.pub",
        "b",
    ),
    "named agent": ("IdentityAgent ~/agent", AGENT, "b"),
}


@pytest.mark.parametrize(("config", "setup", "peer"), WORKING.values(), ids=WORKING)
def test_the_users_configuration_works(a, config, setup, peer):
    a.write(".ssh/config", config + "\n", mode=0o600)
    a.run(["sh", "-c", setup])
    assert a.run(["ssh", "-oBatchMode=yes", peer, "true"]).returncode == 0
    code, result = probe(a, peer)
    assert code == 0, result
    assert result["nodes"][1]["id"] == peer


def test_a_key_in_the_agent_works(a):
    a.run(["sh", "-c", AGENT])
    assert probe(a, "b", env={"SSH_AUTH_SOCK": a.home / "agent"})[0] == 0


def test_a_login_script_may_print(a, b):
    b.write(".bashrc", "echo Welcome; printf '\\033[2J{\\0'; echo trouble >&2\n")
    assert probe(a, "b")[0] == 0


REFUSED = {
    "unknown key": ("StrictHostKeyChecking no", "ssh-keygen -R b", "host_key_unknown", "SHA256:"),
    "revoked key": (
        "",
        "sed -i 's/^b \\(.*\\)/&\\n@revoked * \\1/' .ssh/known_hosts",
        "host_key_revoked",
        "known_hosts",
    ),
    "authority only": (
        "",
        "sed -i 's/^b /@cert-authority b /' .ssh/known_hosts",
        "ssh_unsupported",
        "@cert-authority",
    ),
    "revocation file": ("RevokedHostKeys ~/revoked", "", "ssh_unsupported", "RevokedHostKeys"),
    "bad option": ("Hots b", "", "ssh_config_invalid", "hots"),
    "no key": ("", ELSEWHERE, "ssh_denied", "ssh-copy-id b"),
    "wrong user": ("User root", "", "ssh_denied", "root"),
    "passphrase": ("", LOCKED, "ssh_key_unusable", "ssh-add"),
    "no sshd": (f"HostName {DEAD_END}", "", "peer_unreachable", "refused"),
    "unknown jump": ("Host b\n ProxyJump a", "ssh-keygen -R a", "peer_unreachable", "Host key verification"),
}


@pytest.mark.parametrize(("config", "setup", "code", "words"), REFUSED.values(), ids=REFUSED)
def test_what_cannot_work_is_refused_by_name(a, config, setup, code, words):
    a.write(".ssh/config", config + "\n", mode=0o600)
    a.run(["sh", "-c", setup])
    known = a.path(".ssh/known_hosts").read_text()
    status, result = probe(a, "b")
    assert (status, result["error"]["code"]) == (2, code)
    assert words in result["error"]["message"] + result["error"]["hint"]
    assert a.path(".ssh/known_hosts").read_text() == known


def test_a_changed_key_is_refused_with_a_command_that_forgets_it(a, hosts):
    a.write(".ssh/known_hosts", f"b {hosts[2].host_key}\n")
    error = probe(a, "b")[1]["error"]
    assert error["code"] == "host_key_changed"
    a.run(shlex.split(re.findall("`(.*?)`", error["hint"])[0]))
    assert probe(a, "b")[1]["error"]["code"] == "host_key_unknown"


def test_a_peer_without_python_is_told_so(a, b):
    b.write(".bashrc", "PATH=/nowhere\n")
    error = probe(a, "b")[1]["error"]
    assert error["code"] == "peer_python_missing"
    assert "not found" in error["message"]


@pytest.mark.parametrize("peers", [("b", "10.200.0.3"), ("b", "b"), ("a",), ("local",)])
def test_two_names_for_one_machine_are_refused(a, peers):
    status, result = probe(a, *peers)
    assert (status, result["error"]["code"]) == (2, "peer_repeated")


@pytest.mark.parametrize(
    "peer", ["-oProxyCommand=touch x", "b;touch x", "$(touch x)", "b:22", "b c", "", "-x@b"]
)
def test_a_peer_is_only_ever_a_host(a, peer):
    status, result = probe(a, peer)
    assert (status, result["error"]["code"]) == (2, "invalid_input")
    assert not a.path("x").exists()


def test_variables_name_peers_and_the_flag_beats_them(a):
    station, sparks = "NEMOCLAW_DGX_STATION_PEER", "NEMOCLAW_MANAGED_CLUSTER_PEERS"
    for variable in (station, sparks):
        assert probe(a, env={variable: " b,\r\n"})[1]["nodes"][1]["id"] == "b"
    assert probe(a, env={station: "b", sparks: "c"})[1]["error"]["code"] == "invalid_input"
    assert probe(a, "b", env={station: "c"})[1]["nodes"][1]["id"] == "b"


def test_more_calls_at_once_than_sshd_allows_sessions(a):
    program = """if True:
        from nemoclaw.installer.node import node_named
        from nemoclaw.installer.parallel import side_by_side
        node = node_named("b")
        docker = node.docker("unix:///var/run/docker.sock")
        watching = [docker.events() for _ in range(12)]
        print(*set(side_by_side(lambda n: (docker.info()["Name"], node.port_taken(n)), range(8000, 8030))))
    """
    assert a.run([sys.executable, "-c", program]).stdout == "('b', None)\n"
