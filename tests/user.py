"""A user with an empty home, who runs the real command as a process."""

import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).parent.parent
_KEPT = ("SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "LD_LIBRARY_PATH")
# Only the Python API takes another catalog.
WITH_CATALOG = """
import sys, msgspec
from nemoclaw.cli import main
from nemoclaw.serving.specs import Catalog
with open(sys.argv[1], "rb") as file:
    catalog = msgspec.json.decode(file.read(), type=Catalog)
main(sys.argv[2:], catalog)
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def copy_checkout(destination):
    """What a fresh clone would hold of the package, so that building it leaves this checkout alone."""
    for name in ("nemoclaw", "scripts"):
        shutil.copytree(
            ROOT / name, destination / name, ignore=shutil.ignore_patterns("__pycache__", "_revision.py")
        )
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, destination)
    return destination


class Result(subprocess.CompletedProcess):
    @property
    def events(self):
        return [json.loads(line) for line in self.stdout.splitlines()]

    @property
    def json(self):
        return self.events[-1]

    @property
    def error(self):
        return self.json["error"]

    @property
    def acted(self):
        """The steps that had to do something."""
        return {event["step"] for event in self.events if event.get("event") == "started"}


class User:
    """Has no Ollama, Docker or conda until a test provides one, and a proxy that leads nowhere."""

    def __init__(self, folder):
        self.folder = folder
        self.home = folder / "home é"
        self.bin = folder / "bin"
        self.home.mkdir(parents=True)
        self.bin.mkdir()
        self.catalog = None
        self._nowhere = socket.socket()  # bound and not listening, so the port is ours and refuses
        self._nowhere.bind(("127.0.0.1", 0))
        self.nowhere = f"http://127.0.0.1:{self._nowhere.getsockname()[1]}"
        self.environment = {name: os.environ[name] for name in _KEPT if name in os.environ} | {
            "HOME": str(self.home),
            "PATH": str(self.bin),
            "OLLAMA_HOST": self.nowhere,
            "DOCKER_HOST": f"unix://{folder}/no-docker.sock",
            "HF_ENDPOINT": self.nowhere,
            "https_proxy": self.nowhere,
        }

    @property
    def state(self):
        return self.home / ".local/state/nemoclaw/deployments"

    def provide(self, program):
        (self.bin / Path(program).name).symlink_to(program)

    def argv(self, *arguments):
        start = ["-c", WITH_CATALOG, self.catalog] if self.catalog else ["-m", "nemoclaw"]
        return [sys.executable, *map(str, [*start, *arguments])]

    def popen(self, *arguments, env=None, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        environment = self.environment | (env or {})
        return subprocess.Popen(self.argv(*arguments), env=environment, cwd=ROOT, text=True, **pipes)

    def run(self, *arguments, expect=0, env=None, input=""):
        with self.popen(*arguments, env=env, stdin=subprocess.PIPE) as process:
            stdout, stderr = process.communicate(input)
        assert "Traceback" not in stderr, stderr
        assert expect is None or process.returncode == expect, f"{arguments}: {stdout[-3000:]}\n{stderr}"
        return Result(arguments, process.returncode, stdout, stderr)

    def json(self, *arguments, **options):
        return self.run(*arguments, "--json", **options)

    def status(self, expect=0):
        (deployment,) = self.json("status", expect=expect).json["deployments"]
        return deployment

    def processes(self):
        """Everything alive that was started for this user, whoever its parent is now."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("HOME", "").startswith(str(self.home)):
                    found.append(process)
        return found

    def files(self):
        return {path.relative_to(self.home) for path in self.home.rglob("*") if not path.is_dir()}

    def close(self):
        for process in self.processes():
            with suppress(psutil.Error):
                process.kill()
        self._nowhere.close()
