"""scripts/install.sh, installing a tiny package that needs no index."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parent.parent / "scripts/install.sh"
PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
BACKEND = """
import zipfile

def build_wheel(folder, config_settings=None, metadata_directory=None):
    name, info = "nemoclaw-1-py3-none-any.whl", "nemoclaw-1.dist-info"
    with zipfile.ZipFile(f"{folder}/{name}", "w") as wheel:
        wheel.write("nemoclaw/__init__.py")
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\\nName: nemoclaw\\nVersion: 1\\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr(f"{info}/entry_points.txt", "[console_scripts]\\nnemoclaw = nemoclaw:main\\n")
        wheel.writestr(f"{info}/RECORD", f"nemoclaw/__init__.py,,\\n{info}/METADATA,,\\n{info}/RECORD,,\\n")
    return name
"""
PROGRAM = """
import json, os, sys

def main():
    print(json.dumps({"edition": %r, "argv": sys.argv[1:], "model": os.environ.get("NEMOCLAW_MODEL")}))
    return 3 if "--fail" in sys.argv else 0
"""


def checkout(folder, edition):
    for name, text in {
        "pyproject.toml": PYPROJECT,
        "backend.py": BACKEND,
        "nemoclaw/__init__.py": PROGRAM % edition,
        "scripts/install.sh": SCRIPT.read_text(),
    }.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def executable(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


class User:
    def __init__(self, home):
        self.home, self.link = home, home / ".local/bin/nemoclaw"
        self.source = checkout(home / "my checkout", "first")
        self.tools = home / "tools"
        executable(self.tools / "python3", f'exec "{sys.executable}" "$@"')
        for name in ("cat", "dirname", "git", "ln", "mkdir", "readlink", "rm"):
            (self.tools / name).symlink_to(shutil.which(name))

    def start(self, *arguments, **variables):
        return subprocess.Popen(
            ["/bin/sh", self.source / "scripts/install.sh", *arguments],
            env={"HOME": str(self.home), "PATH": str(self.tools), "PIP_NO_INDEX": "1", **variables},
            cwd=self.home,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, *arguments, **variables):
        process = self.start(*arguments, **variables)
        output = process.communicate()
        return subprocess.CompletedProcess(process.args, process.returncode, *output)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("home") / "a user's home")
    both = [user.start(), user.start()]
    user.first_runs = [(*process.communicate(), process.returncode) for process in both]
    return user


@pytest.fixture
def user(installed):
    """A user who has run the script before; making an environment for each test would be slow."""
    installed.link.unlink(missing_ok=True)
    installed.run()
    return installed


def test_two_first_runs_at_once_install_once(installed):
    assert [status for _, _, status in installed.first_runs] == [0, 0], installed.first_runs
    assert sum("Installing" in errors for _, errors, _ in installed.first_runs) == 1
    assert [path.name for path in (installed.home / ".local/share").iterdir()] == ["nemoclaw-tool"]


def test_the_link_runs_the_command(user):
    assert json.loads(subprocess.check_output([user.link, "status"]))["argv"] == ["status"]


def test_flags_variables_and_exit_status_pass_through(user):
    done = user.run("--name", "two words", "--from", "my checkout", "", "*", "--fail", NEMOCLAW_MODEL="m")
    assert done.returncode == 3
    assert json.loads(done.stdout)["argv"] == ["install", "--name", "two words", "", "*", "--fail"]
    assert json.loads(done.stdout)["model"] == "m"


def test_only_changed_sources_are_installed_again(user):
    assert "Installing" not in user.run("--from=~/my checkout").stderr
    checkout(user.source, "second")
    assert json.loads(user.run().stdout)["edition"] == "second"


def test_installs_a_tag_of_a_repository(user, tmp_path):
    checkout(tmp_path, "tagged")
    for command in ("init", "add .", "commit -m first", "tag v1"):
        git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *command.split()]
        subprocess.run(git, cwd=tmp_path, env={"PATH": os.environ["PATH"]}, check=True, capture_output=True)
    assert json.loads(user.run(f"--from={tmp_path.as_uri()}#v1").stdout)["edition"] == "tagged"
    assert "Installing" not in user.run(f"--from={tmp_path.as_uri()}#v1").stderr


def test_installs_a_wheel_of_the_same_version(user, tmp_path):
    build = "import backend; backend.build_wheel('.')"
    subprocess.run([sys.executable, "-c", build], cwd=checkout(tmp_path, "wheel"), check=True)
    assert json.loads(user.run("--from", next(tmp_path.glob("*.whl"))).stdout)["edition"] == "wheel"


def test_a_failed_build_leaves_the_old_command_working(user, tmp_path):
    (checkout(tmp_path, "broken") / "backend.py").write_text("raise SystemExit(1)")
    done = user.run("--from", tmp_path)
    assert (done.returncode, done.stdout) == (1, "")
    assert "pip could not install" in done.stderr
    assert json.loads(subprocess.check_output([user.link]))["edition"] != "broken"


@pytest.mark.parametrize(
    "make", [lambda path: executable(path, "true"), lambda path: path.symlink_to("gone")]
)
def test_a_foreign_command_is_left_alone(user, make):
    user.link.unlink()
    make(user.link)
    before = user.link.lstat()
    done = user.run()
    assert (user.link.lstat().st_ino, user.link.lstat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)
    assert "left alone" in done.stderr
    assert json.loads(done.stdout)["argv"] == ["install"]


def test_says_when_typing_nemoclaw_would_not_run_it(user, tmp_path):
    path = f"{user.link.parent}:{user.tools}"
    executable(tmp_path / "nemoclaw", "true")
    assert user.run(PATH=path).stderr == ""
    assert "is not on PATH" in user.run().stderr
    assert f"{tmp_path}/nemoclaw, comes first" in user.run(PATH=f"{tmp_path}:{path}").stderr


@pytest.mark.parametrize(
    ("arguments", "python", "status", "words"),
    [
        (["--yes", "--help"], None, 0, "Usage:"),
        (["--yes", "--from"], None, 2, "--from needs a value"),
        (["--from", "nemoclaw"], None, 2, "is not a checkout"),
        ([], "exit 1", 2, "No Python 3.10"),
        ([], 'case "$*" in *ensurepip*) exit 1 ;; esac', 2, "apt install python3-venv"),
    ],
)
def test_stops_before_changing_anything(tmp_path, arguments, python, status, words):
    user = User(tmp_path)
    if python:
        executable(user.tools / "python3", python)
    done = user.run(*arguments)
    assert (done.returncode, done.stdout) == (status, "")
    assert words in done.stderr
    assert not (tmp_path / ".local").exists()
