"""The manual covers what the product has, and nothing that it lacks."""

import ast
import re
from itertools import pairwise

import click
import pytest

from nemoclaw.cli.program import nemoclaw
from tests.user import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
SOURCES = [path.read_text() for path in sorted(ROOT.glob("nemoclaw/**/*.py"))]
ERRORS = {"Refused", "Failed", "Inconclusive", "kind"}


def page(name):
    return (ROOT / "docs" / name).read_text()


def raised_codes():
    """Each error's first argument; where that is a variable, also the module's words that lead a sentence."""
    for source in SOURCES:
        nodes = list(ast.walk(ast.parse(source)))
        calls = [node for node in nodes if isinstance(node, ast.Call) and node.args]
        codes = [call.args[0] for call in calls if getattr(call.func, "id", None) in ERRORS]
        if any(isinstance(code, ast.Name) for code in codes):
            rows = [call.args for call in calls] + [
                node.elts for node in nodes if isinstance(node, ast.Tuple)
            ]
            codes += [code for row in rows for code, after in pairwise(row) if " " in ast.unparse(after)]
            codes += [
                it.value
                for it in nodes
                if isinstance(it, ast.Assign) and ast.unparse(it).startswith("code =")
            ]
        for code in codes:
            for each in (code.body, code.orelse) if isinstance(code, ast.IfExp) else (code,):
                if isinstance(each, ast.Constant) and re.fullmatch(
                    r"[a-z]+(_[a-z]+)+|declined", str(each.value)
                ):
                    yield each.value


def commands(command=nemoclaw, path=()):
    yield path, command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), (*path, name))


def test_every_error_code_has_a_row_and_every_row_a_code():
    first_cells = re.findall(r"(?m)^\| (`[^|]+)\|", page("troubleshooting.md"))
    documented = set(re.findall(r"`(\w+)`", " ".join(first_cells)))
    made_of_parts = {"unknown_model", "unknown_backend", "unknown_recipe", "unknown_alias", "interrupted"}

    assert documented == set(raised_codes()) | made_of_parts


def test_every_command_flag_and_variable_is_documented():
    manual = page("commands.md")
    wanted = {" ".join(path) for path, _ in commands()} - {""}
    wanted |= {
        flag for _, it in commands() for option in it.params for flag in option.opts if flag[:2] == "--"
    }
    wanted |= {name for source in SOURCES for name in re.findall(r"\bNEMOCLAW_[A-Z_]+", source)}

    assert {word for word in wanted if not re.search(rf"[`\s\[]_?{word}(?![\w-])", manual)} == set()


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_a_page_names_only_commands_flags_and_files_that_exist(path):
    text = path.read_text()
    flags = {words: {flag for option in it.params for flag in option.opts} for words, it in commands()}
    for line in re.findall(
        r"(?m)(?:^|`)nemoclaw ([a-z][^`#|>\n]*)", "\n".join(re.findall(r"(?s)```sh.*?```|`[^`\n]+`", text))
    ):
        words = line.partition(" -- ")[0].split()
        command = tuple(words[:2]) if tuple(words[:2]) in flags else tuple(words[:1])
        assert {word for word in words if word.startswith("--")} <= flags[command] | {"--help"}, line
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (path.parent / target).exists(), target
