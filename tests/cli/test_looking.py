"""probe, presets and plan, and the shape of every refusal."""

import json
import socket

import pytest

from tests.machines import MACHINES, probe


@pytest.fixture
def report_of(tmp_path):
    def save(machine):
        path = tmp_path / f"{machine}.json"
        path.write_text(json.dumps(probe(tmp_path, MACHINES[machine]).to_json(), indent=2))
        return path

    return save


def test_looking_changes_nothing_and_a_saved_probe_plans_like_the_machine(user, tmp_path):
    (tmp_path / "report.json").write_text(user.json("probe").stdout)
    here = user.json("plan", "--preset", " Ollama.Starter ").json
    saved = user.json("plan", "--preset", "ollama.starter", "--report", tmp_path / "report.json").json
    listed = {preset["id"]: preset for preset in user.json("presets").json["presets"]}

    assert here["selection"] == saved["selection"]
    assert (here["schemaVersion"], here["selection"]["source"]) == (1, "explicit")
    assert here["diagnostics"]["selected"]["recipe"] == here["selection"]["recipe"]
    assert (listed["ollama.starter"]["fits"], listed["ollama.starter"]["selection"]) == (
        True,
        "explicit-only",
    )
    for command in (["probe"], ["presets"], ["presets", "ollama.starter"], ["plan", "--explain"]):
        assert user.run(*command).stdout
    assert list(user.home.iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "variables", "code", "words"),
    [
        (["install", "--preset", "olama.startr"], {}, "unknown_preset", "Did you mean ollama.starter?"),
        (["presets", "starter"], {}, "unknown_preset", "Did you mean ollama.starter?"),
        (
            ["plan", "--preset", "ollama.starter"],
            {"NEMOCLAW_PROVIDER": "vllm"},
            "conflicting_intent",
            "NEMOCLAW_PROVIDER",
        ),
        (["plan", "--model", "a b:c"], {}, "invalid_input", "not an Ollama tag"),
        (["plan", "--gpu", "3"], {}, "gpu_not_found", "--gpu 3"),
        (["plan", "--prest", "x"], {}, "invalid_input", "--preset"),
        (["plan", "--name", "../x"], {}, "invalid_input", "name"),
        (["cache", "import", "nope"], {}, "bundle_invalid", "no folder"),
        (["resume"], {}, "not_installed", "`nemoclaw install`"),
        (["stop", "--name", "x"], {}, "not_installed", "`nemoclaw install --name x`"),
        (["uninstall", "--purge", "--yes"], {}, "not_installed", "default"),
    ],
)
def test_a_refusal_is_one_object_with_a_code_and_a_next_step(user, arguments, variables, code, words):
    (refusal,) = user.json(*arguments, env=variables, expect=2).events

    assert (refusal["schemaVersion"], refusal["error"]["code"]) == (1, code)
    assert words in refusal["error"]["message"] + refusal["error"]["hint"]
    assert list(user.home.iterdir()) == []


def test_status_with_nothing_installed_is_an_empty_list_and_exit_1(user):
    assert user.json("status", expect=1).json == {"schemaVersion": 1, "deployments": []}


def test_a_refusal_leads_with_the_nearest_miss_and_explains_each_requirement(user, report_of):
    refused = user.run(
        "plan", "--model", "qwen3.6-27b", "--explain", "--report", report_of("rtx-4090"), expect=2
    )

    assert "needs 48.0 GB on one GPU; the RTX 4090 has 25.8 GB" in refused.stderr
    assert "shows the others. Run that on the machine of the report." in refused.stderr
    assert "FAIL  needs 48.0 GB on one GPU" in refused.stdout
    assert "pass  needs a reachable Docker daemon" in refused.stdout


@pytest.mark.parametrize(
    ("options", "preset"),
    [
        (["--express"], "ollama.windows-host.qwen3-5-9b"),
        (["--model", "qwen3.5:9b"], "ollama.nvidia.qwen3-5-9b"),
    ],
)
def test_only_express_moves_a_model_to_the_windows_host(user, report_of, options, preset):
    assert (
        user.json("plan", *options, "--report", report_of("wsl-desktop")).json["selection"]["preset"]
        == preset
    )


def test_falling_to_the_cpu_beside_a_gpu_is_explained(user, report_of):
    path = report_of("rtx-4090")
    path.write_text(path.read_text().replace("580.65.06", "535.1"))

    planned = user.json("plan", "--report", path).json

    assert planned["selection"]["preset"].startswith("ollama.cpu.")
    assert any("No GPU preset fits" in notice and "535.1" in notice for notice in planned["notices"])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_report_saved_on_windows_reads_the_same(user, report_of, encoding):
    path = report_of("spark")
    clean = user.json("plan", "--report", path).json
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))

    assert user.json("plan", "--report", path).json == clean


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is not JSON"),
        (b"This machine is supported.", "is not JSON"),
        (b'{"schemaVersion": "2.0.0"}', "2.0.0"),
        (b'{"schemaVersion": 1e999}', "finite"),
        (b"[" * 100_000, "is not JSON"),
        (b" " * (8 * 2**20 + 1), "8 MiB"),
        (None, "cannot be read"),
    ],
    ids=range(7),
)
def test_a_file_that_is_no_report_gets_a_message_that_names_the_cause(user, tmp_path, content, cause):
    if content is not None:
        (tmp_path / "file").write_bytes(content)

    error = user.json("plan", "--report", tmp_path / "file", expect=2).error

    assert (error["code"], cause in error["message"]) == ("report_invalid", True)


def test_text_from_a_report_never_reaches_the_screen_as_an_escape(user, report_of):
    path = report_of("rtx-4090")
    path.write_text(path.read_text().replace("RTX 4090", "\\u001b]0;title\\u0007[red]4090"))

    printed = user.run("plan", "--report", path).stdout

    assert "[red]4090" in printed
    assert not {"\x1b", "\x07"} & set(printed)


def test_a_hint_in_a_plan_names_the_deployment(user):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        plan = user.json("plan", "--preset=ollama.starter", "--name=b", "--port", taken.getsockname()[1]).json

    assert any("`nemoclaw install --name b --port" in it["hint"] for it in plan["preflight"]["problems"])


def test_the_status_of_a_mistyped_name_lists_the_real_ones(user):
    (user.state / "work").mkdir(parents=True)
    (user.state / "work/state.json").touch()

    assert "--name: work." in user.run("status", "--name", "wrok", expect=1).stdout


def test_each_problem_of_a_refusal_names_the_deployment(user):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        install = ("install", "--yes", "--preset=ollama.starter", "--name=b")
        error = user.json(*install, "--port", taken.getsockname()[1], expect=2).error

    assert any("`nemoclaw install --name b --port" in it["hint"] for it in error["problems"])
