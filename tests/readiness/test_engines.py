"""Installed engines: Ollama's program and daemons, and conda."""

from dataclasses import replace

import pytest

from nemoclaw.readiness.ollama import parse_ollama_host
from nemoclaw.readiness.producer import produce_report
from tests.machines import MACHINES, Machine, probe, running
from tests.readiness.support import findings, state


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("", ("http", "127.0.0.1", 11434, "")),
        (' "0.0.0.0:1234" ', ("http", "0.0.0.0", 1234, "")),
        (":1234", ("http", "127.0.0.1", 1234, "")),
        ("http://h", ("http", "h", 80, "")),
        ("https://h/ollama/", ("https", "h", 443, "/ollama")),
        ("h:99999", ("http", "h", 11434, "")),
        ("::1", ("http", "::1", 11434, "")),
        ("[::]:1234", ("http", "::", 1234, "")),
    ],
)
def test_ollama_host_follows_ollamas_rules(value, expected):
    assert parse_ollama_host(value) == expected


def test_the_program_and_the_daemon_each_have_their_version(tmp_path):
    report = probe(
        tmp_path, Machine(ollama_binary="0.24.0", ollama_daemon="0.7.0", programs=("conda", "mamba"))
    )
    facts = [report.value(f"host.ollama.{id}") for id in ("binary_version", "daemon_version", "daemon_uid")]
    assert facts == ["0.24.0", "0.7.0", 997]
    assert report.value("host.toolchain.conda").endswith("/mamba")
    assert not findings(report)


@pytest.mark.parametrize("name", ["0.0.0.0", "LocalHost", "http://127.0.0.1"])
def test_a_local_daemon_is_reached_directly_however_it_is_spelled(tmp_path, name):
    with running(tmp_path, Machine(ollama_daemon="0.24.0")) as host:
        port = host.variable("OLLAMA_HOST").partition(":")[2]
        variables = {"OLLAMA_HOST": f"{name}:{port}", "http_proxy": "http://127.0.0.1:0"}
        report = produce_report(replace(host, environment=host.environment | variables))
    assert report.value("host.ollama.daemon_url") == f"http://127.0.0.1:{port}"


@pytest.mark.parametrize("value", ["elsewhere.invalid", "https://127.0.0.1:0"])
def test_a_daemon_elsewhere_is_left_alone(tmp_path, value):
    report = probe(tmp_path, Machine(environment={"OLLAMA_HOST": value}))
    assert (state(report, "ollama.daemon_url"), findings(report)) == ("absent", {"ollama.host_ignored"})


@pytest.mark.parametrize(("bind", "address"), [("0" * 8, "0.0.0.0"), ("0" * 32, "::")])
def test_a_daemon_open_to_the_network_is_reported(tmp_path, bind, address):
    report = probe(tmp_path, Machine(ollama_daemon="0.24.0", ollama_bind=bind))
    assert (report.value("host.ollama.daemon_bind"), findings(report)) == (address, {"ollama.daemon_exposed"})


@pytest.mark.parametrize(
    ("side", "expected"), [("ollama_daemon", ("0.30.0", None)), ("windows_ollama", (None, "0.30.0"))]
)
def test_under_wsl_a_daemon_without_a_linux_socket_is_windows(tmp_path, side, expected):
    report = probe(tmp_path, replace(MACHINES["wsl-desktop"], **{side: "0.30.0"}))
    assert tuple(report.value(f"host.ollama.{where}daemon_version") for where in ("", "windows_")) == expected


def test_a_program_that_hangs_has_an_unknown_version(tmp_path):
    files = {"/usr/bin/ollama": "#!/bin/sh\nexec /bin/sleep 60\n"}
    report = probe(tmp_path, Machine(files=files, deadline_seconds=1))
    assert state(report, "ollama.binary_version") == "unknown"
