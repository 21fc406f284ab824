"""connect and bench against a real deployment."""

import json
import shlex
import subprocess
import sys

import pytest
import yaml

from nemoclaw.installer.clients import CLIENTS
from tests import assets
from tests.catalogs import variant, write_catalog
from tests.sharing.support import SDKS, STARTER, after, sdk
from tests.standins.hub import Hub
from tests.user import User, free_port

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

pytestmark = pytest.mark.engine
PARSERS = {"json": json.loads, "toml": tomllib.loads, "yaml": yaml.safe_load}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("served"))
    user.provide(assets.ollama())
    try:
        with Hub() as hub:
            hub.add_repo(assets.STARTER_REPO, assets.STARTER_REVISION, assets.starter_model())
            user.run(*STARTER, "--port", free_port(), env={"HF_ENDPOINT": hub.url})
        yield user
    finally:
        user.close()


@pytest.mark.parametrize("client", SDKS)
def test_an_official_sdk_streams_on_what_was_printed(served, client):
    proxied = {"http_proxy": served.nowhere}
    printed = served.run("connect", client, env=proxied).stdout
    subprocess.run(after(printed, sdk(client)), env=proxied, check=True)


@pytest.mark.parametrize("client", [client.name for client in CLIENTS])
def test_every_route_answers_every_file_parses_and_nothing_is_written(served, client):
    before = served.files()
    settings = served.json("connect", client).json["settings"]

    printed = served.run("connect", client).stdout
    ran = subprocess.run(after(printed, ["/bin/true"]), env={}, capture_output=True)

    assert (ran.returncode, ran.stdout, ran.stderr) == (0, b"", b"")
    if file := settings["file"]:
        assert file["text"] in printed
        parsed = PARSERS[file["format"]](served.run("connect", client, "--file").stdout)
        assert str(served.status()["endpoint"]["contextTokens"]) in json.dumps(parsed)
    assert served.files() == before


def test_a_shortfall_names_a_preset_that_fits_and_would_do(served, tmp_path):
    able = variant("ollama.starter", "able", recipe={"model.contextTokens": 65536, "model.toolCalls": True})
    for variants, advice in (([able], "--preset able`"), ([], "No preset that would do")):
        served.catalog = write_catalog(tmp_path / str(len(variants)), variant("ollama.starter"), *variants)
        said = served.run("connect", "codex").stderr
        served.catalog = None
        assert all(words in said for words in ("64,000 tokens", "needs tool calls", advice))


def test_status_tells_of_a_newer_recipe(served, tmp_path):
    assert not any("newer" in notice for notice in served.status()["notices"])
    served.catalog = write_catalog(tmp_path, variant("ollama.starter", recipe={"model.contextTokens": 2048}))
    status = served.status()
    served.catalog = None
    assert "newer recipe" in status["notices"][-1]


def test_a_command_keeps_its_arguments_and_its_exit_status(served):
    ran = served.run("connect", "openai", "--", "/bin/sh", "-c", 'echo "$0"; exit 7', "--json", expect=7)
    assert ran.stdout == "--json\n"
    assert "command_failed" in served.run("connect", "openai", "--", "absent", expect=2).stderr


def test_an_install_over_ssh_prints_the_line_for_the_laptop(served):
    env = {"SSH_CONNECTION": "192.0.2.1 50000 192.0.2.2 2222", "USER": "me"}
    words = shlex.split(served.run("install", env=env).stdout.splitlines()[-1])
    assert words[:5] == ["nemoclaw", "connect", "openai", "--ssh", "ssh://me@192.0.2.2:2222"]
    assert "--ssh" not in served.run("install").stdout


def test_bench_draws_a_table_or_prints_json(served):
    options = "bench", "--concurrency", "2, 1", "--requests", 2, "--max-tokens", 8
    levels = served.json(*options).json["levels"]
    assert [(level["concurrency"], level["failures"]) for level in levels] == [(1, {}), (2, {})]
    assert all(0 < it["firstTokenSeconds"]["p50"] <= it["latencySeconds"]["p99"] for it in levels)
    table = served.run(*options).stdout.splitlines()[2:]
    assert max(map(len, table)) <= 80
    assert any(line.endswith("█" * 12) for line in table)


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["connect", "codx"], "client_unknown"),
        (["connect", "openai", "--name", "other"], "not_installed"),
        (["connect", "openai", "--port", 9000], "invalid_input"),
        (["connect", "openai", "--ssh=-V"], "invalid_input"),
        (["connect", "openai", "--ssh", "spark"], "ssh_missing"),
        (["bench", "--concurrency", "many"], "bench_invalid"),
        (["bench", "--concurrency", "0"], "bench_invalid"),
    ],
)
def test_a_wrong_request_is_refused_by_name(served, arguments, code):
    assert served.json(*arguments, expect=2).error["code"] == code
