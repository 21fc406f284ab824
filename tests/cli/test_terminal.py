"""The menu, completion, colour and width."""

import subprocess
import sys

import pytest

from tests.terminal import colours, on_terminal

PLAIN = {"NO_COLOR": "1"}


def test_the_menu_puts_the_recommended_preset_first_and_enter_takes_it(user):
    automatic = user.json("plan").json["selection"]["preset"]
    _, shown = on_terminal(user, "install", "--offline", typed="\n", env=PLAIN)
    assert f"  1  {automatic} (recommended)" in shown
    assert f"Preset     {automatic} · automatic" in shown


def test_a_number_chooses_and_a_slip_is_asked_again(user):
    _, shown = on_terminal(user, "install", "--offline", typed="99\nx\n2\n", env=PLAIN)
    second = next(line.split()[1] for line in shown.splitlines() if line.startswith("  2  "))
    assert shown.count("Which one?") == 3
    assert f"Preset     {second} · explicit" in shown
    assert user.files() == set()


@pytest.mark.parametrize(
    "given", [["--yes"], ["--json"], ["--preset", "ollama.starter"], ["--context", "4k"]]
)
def test_there_is_no_menu_for_someone_who_has_said_what_they_want(user, given):
    code, shown = on_terminal(user, "install", "--offline", *given, typed="\n")
    assert (code, "Which one?" in shown, "offline_missing" in shown) == (2, False, True)


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("nemoclaw unin", ["uninstall"]),
        ("nemoclaw install --preset ollama.sta", ["ollama.starter"]),
        ("nemoclaw presets ollama.sta", ["ollama.starter"]),
        ("nemoclaw install --off", ["--offline"]),
        ("nemoclaw stop --name w", ["work"]),
        ("nemoclaw status --name w", ["work"]),
        ("nemoclaw cache pr", ["prune"]),
    ],
)
def test_bash_completes(user, line, offered):
    (user.state / "work").mkdir(parents=True)
    script = f"""eval "$(nemoclaw completion bash)"; COMP_WORDS=({line}); COMP_CWORD={line.count(" ")}
        _nemoclaw_completion nemoclaw; echo "${{COMPREPLY[@]}}" """
    environment = user.environment | {"PATH": f"{sys.prefix}/bin:/usr/bin:/bin"}
    done = subprocess.run(["/bin/bash", "-c", script], env=environment, capture_output=True, text=True)
    assert done.stdout.split() == offered, done.stderr


def test_no_color_leaves_no_colour(user):
    assert colours(on_terminal(user, "probe")[1])
    assert "\x1b" not in on_terminal(user, "probe", env=PLAIN)[1]


@pytest.mark.parametrize(
    "arguments", [["--help"], ["probe"], ["presets"], ["plan"], ["plan", "--explain"], ["doctor"], ["start"]]
)
def test_output_fits_80_columns(user, arguments):
    _, shown = on_terminal(user, *arguments, env=PLAIN)
    assert [line for line in shown.splitlines() if len(line) > 80] == []


def test_text_from_elsewhere_is_neither_markup_nor_an_escape(user):
    _, shown = on_terminal(user, "plan", "--report", "[red]\x1b]0;title\x07\u202e", env=PLAIN)
    assert "[red]\ufffd]0;title\ufffd\ufffd" in shown
