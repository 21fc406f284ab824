"""The generated units, judged by systemd and plistlib, and what is said where there is no manager."""

import os
import plistlib
import shutil
import subprocess
import sys

import pytest

from nemoclaw.installer.boot.managers import Launchd, Systemd
from tests.sharing.support import STARTER, notices
from tests.user import free_port

AWKWARD = ["/home/zoë/my models", "/a%h/100%", "/$HOME/${X}", '/it\'s "so"', "/back\\slash", "/new\nline"]
# It has whatever was last bootstrapped, and refuses that while a file named `refuse` lies beside it.
LAUNCHCTL = """#!/bin/sh
here=${0%/*}
case $1:$2 in
  print:gui/*/*) read -r loaded <"$here/loaded" && [ -n "$loaded" ] && echo "state = running" ;;
  print:*) ;;
  bootstrap:*) [ ! -e "$here/refuse" ] && echo "$3" >"$here/loaded" ;;
  bootout:*) : >"$here/loaded" ;;
esac
"""


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs the systemd package")
@pytest.mark.parametrize("path", AWKWARD)
def test_systemd_finds_no_fault_in_a_unit(tmp_path, path):
    unit = tmp_path / "nemoclaw-default.service"
    unit.write_bytes(Systemd().text(unit.stem, "About", [f"{path}/python", "-m"], {"HF_HOME": path}))
    env = {"HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path), "PATH": os.defpath}

    verified = subprocess.run(["systemd-analyze", "--user", "verify", unit], env=env, capture_output=True)

    assert (verified.returncode, verified.stderr) == (0, b"")


@pytest.mark.parametrize("path", [*AWKWARD, "/<a>&b"])
def test_an_agent_reads_back_as_it_was_meant(path):
    agent = plistlib.loads(Launchd().text("label", "About", [path, "-m"], {"HF_HOME": path}))
    assert (agent["ProgramArguments"], agent["EnvironmentVariables"]) == ([path, "-m"], {"HF_HOME": path})


@pytest.mark.engine
def test_an_agent_is_disclosed_kept_as_installed_and_removed(starter):
    starter.run(*STARTER, "--port", free_port())
    assert "run `nemoclaw start`" in starter.status()["notices"][0]
    assert {it.parts[0] for it in starter.files()} == {".cache", ".local"}

    (starter.bin / "launchctl").write_text(LAUNCHCTL)
    (starter.bin / "launchctl").chmod(0o755)
    unasked = starter.json("install", expect=2)
    assert "launchd agent" in notices(unasked)
    assert starter.json("start").acted == {"verify"}
    assert not (starter.home / "Library").exists()

    (starter.bin / "refuse").touch()
    env = {"XDG_CACHE_HOME": str(starter.home / ".cache"), "HF_TOKEN": "hf_x", "DOCKER_HOST": "unix://a:b@/c"}
    refused = starter.json("install", "--yes", env=env).json["deployment"]
    assert (refused["healthy"], "is not enabled" in refused["notices"][0]) == (True, True)

    (starter.bin / "refuse").unlink()
    assert starter.json("start").acted == {"boot", "verify"}
    (path,) = (starter.home / "Library/LaunchAgents").iterdir()
    agent = plistlib.loads(path.read_bytes())
    assert (starter.bin / "loaded").read_text().strip() == str(path)
    assert agent["ProgramArguments"][:4] == [sys.executable, "-m", "nemoclaw", "start"]
    assert env.keys() & agent["EnvironmentVariables"].keys() == {"XDG_CACHE_HOME"}
    assert starter.json("install").acted == {"verify"}

    assert str(path) in starter.run("uninstall", "--yes").stdout
    assert (path.exists(), (starter.bin / "loaded").read_text()) == (False, "")
