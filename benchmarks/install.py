"""The starter's install against the same steps by hand, each from an empty home, in turns."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from benchmarks._memory import PEAK_BYTES
from tests import assets
from tests.user import User, free_port

ROUNDS = 5
BY_HAND = """
set -e
micromamba create -y -q -p "$HOME/env" --override-channels -c conda-forge 'ollama=0.24.0=cpu*'
hf download -q "$REPO" config.json model.safetensors tokenizer.json tokenizer_config.json \
    --revision "$REVISION" --local-dir model
OLLAMA_NO_CLOUD=1 env/bin/ollama serve >log 2>&1 &
until curl -fs "$OLLAMA_HOST/api/version"; do sleep 0.02; done
printf 'FROM ./model\\nPARAMETER num_ctx 8192\\n' >Modelfile
env/bin/ollama create starter
curl -fs "$OLLAMA_HOST/v1/chat/completions" -d "$REQUEST"
"""
# The peak of the command's own process; the engine and micromamba are the same by hand.
WITH_PEAK = f"""
import atexit, sys
from nemoclaw.cli import main
atexit.register(lambda: print({PEAK_BYTES}, file=sys.stderr))
main(["install", "--preset", "ollama.starter", "--yes"])
"""


def run():
    ours, theirs, peaks = [], [], []
    for _ in range(ROUNDS):
        with fresh_user() as user:
            seconds, done = timed([sys.executable, "-c", WITH_PEAK], user, {})
            ours.append(seconds)
            peaks.append(int(done.stderr.split()[-1]))
        with fresh_user() as user:
            theirs.append(timed(["/bin/sh", "-c", BY_HAND], user, by_hand_variables())[0])
    install, by_hand = statistics.median(ours), statistics.median(theirs)
    return [
        (
            f"starter install ({install:.1f} s) over the same by hand ({by_hand:.1f} s)",
            install / by_hand,
            "at most 1.15",
        ),
        ("our own peak memory, MB", max(peaks) / 1e6, "under 200"),
    ]


def by_hand_variables():
    request = {"model": "starter", "messages": [{"role": "user", "content": "Say hello."}], "max_tokens": 4}
    return {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "OLLAMA_HOST": f"127.0.0.1:{free_port()}",
        "REPO": assets.STARTER_REPO,
        "REVISION": assets.STARTER_REVISION,
        "REQUEST": json.dumps(request),
    }


@contextmanager
def fresh_user():
    with tempfile.TemporaryDirectory() as folder:
        user = User(Path(folder))
        user.provide(shutil.which("micromamba"))
        del user.environment["https_proxy"], user.environment["HF_ENDPOINT"]
        user.environment |= {
            name: value for name, value in os.environ.items() if name.startswith("HF_HUB_DISABLE")
        }
        try:
            yield user
        finally:
            user.close()


def timed(argv, user, variables):
    began = time.perf_counter()
    done = subprocess.run(
        argv, cwd=user.home, env=user.environment | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return time.perf_counter() - began, done
