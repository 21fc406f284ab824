"""Keeps what this release stores, from real installs on lab hosts: `python -m tests.state.record`."""

import shutil
import sys
from pathlib import Path

from nemoclaw.version import VERSION
from tests import assets
from tests.clusters.rigs import ClusterUser
from tests.containers.support import STATE, Rig
from tests.lab import dgx
from tests.lab.lab import Lab
from tests.standins.hub import Fault

HERE = Path(__file__).parent
STARTER = ("install", "--preset", "ollama.starter", "--yes")


class Keeper(Rig):
    """Has Ollama and nemoclaw at paths that are the same on every lab host, since plans hold them."""

    def __init__(self, lab):
        super().__init__(lab)
        for folder, place in ((assets.ollama().parent.parent, "/opt/ollama"), (sys.prefix, "/opt/nemoclaw")):
            self.host.run(["mount", "--mkdir", "--bind", folder, place], user="root")
        self.environment["PATH"] = "/opt/ollama/bin:/usr/bin:/bin"
        lab.hub.add_repo(assets.STARTER_REPO, assets.STARTER_REVISION, assets.starter_model())

    def argv(self, *arguments):
        return ["/opt/nemoclaw/bin/python", *super().argv(*arguments)[1:]]


def keep(user):
    """Everything but keys, logs and process receipts."""
    folder = user.host.path(STATE)
    for path in (*folder.glob("*/*.json"), *filter(Path.is_file, folder.glob("*/notes/*"))):
        copy = HERE / VERSION / path.relative_to(folder)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(path.read_bytes())


def record():
    shutil.rmtree(HERE / VERSION, ignore_errors=True)
    with Lab() as lab:
        user = Keeper(lab)
        user.run(*STARTER)
        user.run("install", "--listen", "127.0.0.1", "--yes")
        user.install(user.vllm("small"), "--name", "container")
        user.run("stop", "--name", "container")
        lab.hub.faults["model.gguf"] = [Fault(corrupt=True, forever=True)]
        user.install(user.llama_cpp("half"), "--name", "unfinished", expect=1)
        keep(user)
    with Lab() as lab:
        user = ClusterUser(lab, dgx.stations(lab))
        user.run(*user.offer("pair"), "--name", "cluster")
        user.run("stop", "--name", "cluster")
        keep(user)


if __name__ == "__main__":
    record()
