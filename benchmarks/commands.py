"""Every command of an installed wheel as a whole process, in CPU time over bare Python, beside two rivals."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import msgspec

from nemoclaw.installer.claims import CachedFile
from nemoclaw.installer.downloads.hub import HubFile
from tests import assets, ollama
from tests.containers.support import Rig
from tests.lab import dgx
from tests.lab.lab import Lab, missing
from tests.user import User, copy_checkout

# Runs beside the command, on a lab host too. The two take turns, so that both meet the same machine.
# The least of each is kept, since noise only ever adds.
RATIO = """
import os, subprocess, sys
def cpu(argv):
    child = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    said = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    assert os.waitstatus_to_exitcode(status) == 0, (argv, status, said[:2000])
    return usage.ru_utime + usage.ru_stime
python = os.path.join(os.path.dirname(sys.argv[2]), "python")
pairs = [(cpu(sys.argv[2:]), cpu([python, "-c", "pass"])) for _ in range(int(sys.argv[1]))]
print(min(ours for ours, _ in pairs) / min(bare for _, bare in pairs))
"""
ROUNDS = 9
TARGETS = {"--version": 6, "--help": 6} | dict.fromkeys(("probe", "presets", "plan", "status"), 10)
RIVALS = {
    "ramalama": [
        "--version",
        "--help",
        "--nocontainer info",
        "--nocontainer list --json",
        "--dryrun --nocontainer serve file://{model}",
    ],
    "sparkrun": [
        "--version",
        "--help",
        "list --json",
        "run {recipe} --dry-run --hosts 127.0.0.1",
        "status --dry-run --hosts 127.0.0.1",
    ],
}


def run():
    with tempfile.TemporaryDirectory() as folder:
        user = User(Path(folder))
        try:
            program = installed_wheel(Path(folder))
            yield from looking(user, program)
            yield from caches(user, program)
            yield from deployments(user, program)
            if not missing():
                yield from rivals(user)
                yield from on_lab_hosts()
        finally:
            user.close()


def installed_wheel(folder):
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    pip = [folder / "venv/bin/pip", "install", "--quiet", copy_checkout(folder / "checkout")]
    subprocess.run(pip, check=True, capture_output=True)
    return folder / "venv/bin/nemoclaw"


def measured(place, program, line, case="", as_json=True):
    """`place` runs an argv and returns what it printed."""
    words = line.split()
    for form in ([], ["--json"]) if as_json else ([],):
        ratio = float(place([sys.executable, "-c", RATIO, str(ROUNDS), str(program), *words, *form]))
        limit = TARGETS.get(words[0]) if program.name == "nemoclaw" else None
        limit = 14 if limit == 10 and not form else limit
        shown = " ".join([program.name, *(Path(word).name if "/" in word else word for word in words)])
        yield (
            " ".join([shown[:50], *form, *[f"({case})"] * bool(case)]),
            ratio,
            f"at most {limit}" if limit else "",
        )


def as_user(user, prefix=(), variables=None):
    environment = user.environment | (variables or {})
    return lambda argv: subprocess.check_output([*prefix, *argv], env=environment, cwd=user.home, text=True)


def looking(user, program):
    here = as_user(user)
    for line in ("--version", "--help", "--version-json", "--capabilities-json"):
        yield from measured(here, program, line, as_json=False)
    (user.folder / "report.json").write_text(user.json("probe").stdout)
    inspect, report = f"inspect {assets.starter_gguf()}", f"plan --report {user.folder}/report.json"
    for line in ("probe", "presets", "plan", "plan --explain", report, "engines", "doctor", inspect):
        yield from measured(here, program, line)


def caches(user, program):
    for count in (10, 10_000):
        cache = user.home / f"hub-{count}"
        blobs = cache / "models--lab--many/blobs"
        blobs.mkdir(parents=True)
        files = [HubFile(f"{it}.bin", 1, hashlib.sha256(b"%d" % it).hexdigest()) for it in range(count)]
        for file in files:
            (blobs / file.etag).write_bytes(b"x")
        (user.state / "gone").mkdir(parents=True, exist_ok=True)
        claims = [CachedFile(str(cache), "lab/many", "1" * 40, file) for file in files]
        (user.state / "gone/claims.json").write_bytes(msgspec.json.encode(claims))
        yield from measured(as_user(user), program, "cache", f"{count:,} files")
    shutil.rmtree(user.state)


def deployments(user, program):
    here = as_user(user)
    install = [program, "install", "--yes", "--json"]
    user.provide(assets.ollama())
    user.environment["HF_ENDPOINT"] = "https://huggingface.co"
    del user.environment["https_proxy"]
    as_user(user)([*install, "--preset", "ollama.starter"])
    (user.bin / "ollama").unlink()  # or each probe would be charged for Ollama's own start
    for line in (
        "status",
        "presets",
        "logs",
        "connect openai",
        "chat --max-tokens 1 hello",
        "start",
        "resume",
    ):
        yield from measured(here, program, line, "1 deployment")
    here([program, "uninstall", "--purge", "--yes"])
    (user.folder / "theirs").mkdir()
    with assets.ollama_daemon(user.folder / "theirs") as environment:
        ollama.create(environment, "mine:latest")
        shared = as_user(user, variables={"OLLAMA_HOST": environment["OLLAMA_HOST"]})
        for number in range(20):
            shared([*install, "--model", "mine:latest", "--name", f"number-{number}"])
        for line in (
            "status",
            "plan --name number-0",
            "install --yes --name number-0",
            "stop --name number-0",
        ):
            yield from measured(shared, program, line, "20 deployments")


def rivals(user):
    def install(prefix):
        assets.conda_create(prefix / "base", "python=3.12", "pip")
        subprocess.run([prefix / "base/bin/python", "-m", "venv", prefix / "venv"], check=True)
        pip = [prefix / "venv/bin/pip", "install", "--quiet", "ramalama==0.25.0", "sparkrun==0.4.2"]
        subprocess.run(pip, check=True, capture_output=True)

    tools = assets.once("rivals", install) / "venv/bin"
    recipe = user.folder / "recipe.yaml"
    recipe.write_text(
        json.dumps({"model": assets.STARTER_REPO, "runtime": "vllm", "container": "lab/engine:1"})
    )
    variables = {"SPARKRUN_NO_TELEMETRY": "1", "GIT_ALLOW_PROTOCOL": "file"}
    for name, lines in RIVALS.items():
        # sparkrun needs a shell; ramalama would be charged for every GPU tool that it finds.
        path = {"PATH": os.defpath} if name == "sparkrun" else {}
        no_network = as_user(user, [shutil.which("unshare"), "--net"], variables | path)
        for line in lines:
            store = f"--store {user.folder}/store " * (name == "ramalama")
            filled = store + line.format(model=assets.starter_gguf(), recipe=recipe)
            for _, ratio, _ in measured(no_network, tools / name, filled, as_json=False):
                yield f"{name} {line}", ratio, ""


def on_lab_hosts():
    with Lab() as lab:
        program, rig = installed_wheel(lab.folder), Rig(lab)
        rig.install(rig.vllm("small"))
        for line in ("probe", "plan --name other --backend vllm", "status"):
            yield from measured(lambda argv: rig.host.run(argv).stdout, program, line, "GPU and Docker")
    for count in (2, 8):
        with Lab() as lab:
            program, cluster = installed_wheel(lab.folder), dgx.sparks(lab, count)
            for words in (["probe", *cluster.peers], ["plan", *cluster.intent]):
                rows = measured(lambda argv, on=cluster.head: on.run(argv).stdout, program, " ".join(words))
                for label, ratio, _ in rows:
                    yield (
                        f"nemoclaw {words[0]} --peer{' --json' * ('--json' in label)} ({count} nodes)",
                        ratio,
                        "",
                    )
