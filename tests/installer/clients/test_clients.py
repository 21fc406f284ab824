"""Every client's settings, read back by the parser or the shell that will read them."""

import json
import subprocess
import sys

import pytest
import yaml

from nemoclaw.errors import Refused
from nemoclaw.installer.clients import CLIENTS, Target, environment, find, shell_lines
from nemoclaw.installer.guard.proxy import ROUTES

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

URL = "http://127.0.0.1:8000/v1"
PARSERS = {"json": json.loads, "toml": tomllib.loads, "yaml": yaml.safe_load}
NAMES = [
    "nemoclaw/default:latest",
    'it\'s "a" \\n model\\',
    "$(touch made) `touch made`; $HOME * !!",
    "- a: [b] #c &d",
    "no",
    "1.10",
    "modèle 模型 🦙",
]

every_client = pytest.mark.parametrize("client", CLIENTS, ids=lambda client: client.name)


def target(**changes):
    return Target(**{"base_url": URL, "model": "m", "context_tokens": 65536, "tool_calls": True} | changes)


def sourced(settings, folder):
    (folder / "settings.sh").write_text("\n".join(shell_lines(settings)))
    script = '. ./settings.sh && exec "$0" -I -c "import json, os; print(json.dumps(dict(os.environ)))"'
    return json.loads(subprocess.check_output(["sh", "-c", script, sys.executable], cwd=folder))


def read_openclaw(config):
    name, model = config["agents"]["defaults"]["model"]["primary"].split("/", 1)
    provider = config["models"]["providers"][name]
    (entry,) = (entry for entry in provider["models"] if entry["id"] == model)
    return model, entry["contextWindow"], provider["apiKey"]


def read_codex(config):
    provider = config["model_providers"][config["model_provider"]]
    return config["model"], config["model_context_window"], provider["env_key"]


def read_opencode(config):
    name, model = config["model"].split("/", 1)
    provider = config["provider"][name]
    return model, provider["models"][model]["limit"]["context"], provider["options"]["apiKey"]


def read_continue(config):
    (entry,) = config["models"]
    return entry["model"], entry["defaultCompletionOptions"]["contextLength"], entry["apiKey"]


def read_aider(config):
    ((model, entry),) = config.items()
    return model.removeprefix("openai/"), entry["max_input_tokens"], None


FILES = {
    "openclaw": (read_openclaw, "${NEMOCLAW_API_KEY}"),
    "codex": (read_codex, "NEMOCLAW_API_KEY"),
    "opencode": (read_opencode, "{env:NEMOCLAW_API_KEY}"),
    "continue": (read_continue, "${{ secrets.NEMOCLAW_API_KEY }}"),
    "aider": (read_aider, None),
}


@pytest.mark.parametrize("model", NAMES)
@pytest.mark.parametrize("name", FILES)
def test_a_file_parses_back_to_the_model_its_context_and_a_pointer_to_the_key(name, model):
    file = find(name).settings(target(model=model, context_tokens=70_001)).file
    read, pointer = FILES[name]
    assert read(PARSERS[file.format](file.text)) == (model, 70_001, pointer)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("client", ["openai", "claude-code", "aider"])
def test_sourced_lines_give_the_same_environment_without_holding_the_key(client, name, tmp_path):
    key_file = tmp_path / name.replace("/", "-")
    key_file.write_text("s3cret * $x\n")
    settings = find(client).settings(target(model=name, key_file=str(key_file)))
    expected = environment(settings, key_file.read_text())
    assert expected.items() <= sourced(settings, tmp_path).items()
    assert "s3cret * $x" in expected.values()
    assert any(value.endswith(name) for value in expected.values())
    assert "s3cret" not in "".join(shell_lines(settings))
    assert not (tmp_path / "made").exists()


def test_a_key_on_another_machine_is_read_by_its_command(tmp_path):
    remote = target(key_file="/on/another/machine", key_command=("printf", "%s", NAMES[2]))
    assert sourced(find("codex").settings(remote), tmp_path)["NEMOCLAW_API_KEY"] == NAMES[2]


@every_client
def test_a_keyless_endpoint_gets_a_dummy_key(client, tmp_path):
    settings = client.settings(target())
    (variable,) = settings.key_variables
    assert sourced(settings, tmp_path)[variable] == environment(settings, None)[variable] != ""


@every_client
@pytest.mark.parametrize("native_api", [None, "ollama"])
def test_the_guard_passes_the_route_of_every_client(client, native_api):
    assert ("POST", client.route(target(native_api=native_api))) in ROUTES


@pytest.mark.parametrize(
    ("native_api", "api", "url", "route"),
    [
        (None, "openai-completions", URL, "/v1/chat/completions"),
        ("ollama", "ollama", "http://127.0.0.1:8000", "/api/chat"),
    ],
)
def test_openclaw_speaks_to_ollama_natively(native_api, api, url, route):
    client, served = find("openclaw"), target(native_api=native_api)
    provider = json.loads(client.settings(served).file.text)["models"]["providers"]["nemoclaw"]
    assert (provider["api"], provider["baseUrl"], client.route(served)) == (api, url, route)


def test_shortfalls_name_the_numbers():
    small = target(context_tokens=8192, tool_calls=False)
    assert find("codex").shortfalls(small) == [
        "Codex needs a context of 64,000 tokens, and m is served with 8,192.",
        "Codex needs tool calls, and m is served without them.",
    ]
    assert find("aider").shortfalls(small) == find("codex").shortfalls(target()) == []


@pytest.mark.parametrize(
    ("inherited", "exempt"),
    [
        ({}, None),
        ({"http_proxy": "http://proxy.test", "no_proxy": "*"}, None),
        ({"HTTPS_PROXY": "http://proxy.test"}, "127.0.0.1"),
        ({"http_proxy": "http://proxy.test", "NO_PROXY": "a.test, b.test"}, "a.test,b.test,127.0.0.1"),
    ],
)
def test_the_endpoint_is_exempted_from_the_users_proxy(inherited, exempt):
    variables = find("openai").settings(target(), inherited).variables
    assert variables.get("no_proxy") == variables.get("NO_PROXY") == exempt


@pytest.mark.parametrize(
    ("client", "model"),
    [
        ("openai", "a\nb"),
        ("openai", "\x1b[2J"),
        ("opencode", "{file:~/notes}"),
        ("openclaw", "${HOME}"),
        ("continue", "${{ secrets.X }}"),
    ],
)
def test_a_name_that_no_quoting_keeps_as_text_is_refused(client, model):
    with pytest.raises(Refused) as refused:
        find(client).settings(target(model=model))
    assert refused.value.code == "name_unsafe"


@pytest.mark.parametrize("typed", ["claude", "claude_code", " Claude Code ", "CLAUDE-CODE"])
def test_names_are_forgiving(typed):
    assert find(typed).name == "claude-code"


@pytest.mark.parametrize(
    ("typed", "hint"), [("aidr", "Did you mean aider?"), ("", "Choose one of: openai, ")]
)
def test_an_unknown_name_suggests_the_nearest(typed, hint):
    with pytest.raises(Refused) as refused:
        find(typed)
    assert refused.value.hint.startswith(hint)
