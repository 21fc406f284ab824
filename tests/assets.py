"""Real engines and a real model for the tests, fetched once into the repository's .cache folder."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

REPO = Path(__file__).resolve().parent.parent
CACHE = REPO / ".cache"

STARTER_REPO = "HuggingFaceTB/SmolLM2-135M-Instruct"
STARTER_REVISION = "12fd25f77366fa6b3b4b768ec3050bf629380bac"


def once(name, build):
    """Returns .cache/NAME, filled by build(folder) the first time that any process asks for it."""
    folder, done = CACHE / name, CACHE / f"{name}.done"
    CACHE.mkdir(exist_ok=True)
    with FileLock(CACHE / f"{name}.lock"):
        # A marker, not a rename: conda prefixes and virtual environments cannot be moved.
        if not (done.exists() and folder.exists()):
            done.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            build(folder)
            done.touch()
    return folder


def ollama() -> Path:
    """The ollama executable."""
    return _conda_prefix("ollama", "0.24.0") / "bin/ollama"


def llama_cpp() -> Path:
    """The prefix that holds bin/llama-server. Ollama's runner aborts if the two share one."""
    return _conda_prefix("llama.cpp", "9222")


def starter_model() -> Path:
    """A plain folder with the starter model's weights, tokenizer and configuration."""

    def download(folder):
        from huggingface_hub import snapshot_download

        files = ["config.json", "generation_config.json", "model.safetensors", "merges.txt", "vocab.json"]
        files += ["special_tokens_map.json", "tokenizer.json", "tokenizer_config.json"]
        snapshot_download(STARTER_REPO, revision=STARTER_REVISION, local_dir=folder, allow_patterns=files)
        shutil.rmtree(folder / ".cache")

    return once(f"starter-model-{STARTER_REVISION[:7]}", download)


def starter_gguf() -> Path:
    """The starter model as one GGUF file, converted by Ollama."""

    def convert(folder):
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            home = Path(scratch)
            shutil.copytree(starter_model(), home / "model", copy_function=os.link)
            (home / "Modelfile").write_text("FROM ./model\n")
            with ollama_daemon(home) as env:
                subprocess.run(
                    [ollama(), "create", "starter"], cwd=home, env=env, check=True, capture_output=True
                )
            manifest = json.loads(next(home.glob("models/manifests/*/*/starter/latest")).read_text())
            (weights,) = (layer for layer in manifest["layers"] if layer["mediaType"].endswith(".model"))
            folder.mkdir()
            (home / "models/blobs" / weights["digest"].replace(":", "-")).rename(folder / "starter.gguf")
            (folder / "starter.gguf").chmod(0o644)

    return once(f"starter-gguf-{STARTER_REVISION[:7]}", convert) / "starter.gguf"


def conda_create(prefix, *packages):
    options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix", prefix]
    subprocess.run(["micromamba", "create", *options, *packages], check=True)


def _conda_prefix(package, version):
    return once(f"{package}-{version}", lambda prefix: conda_create(prefix, f"{package}={version}=cpu*"))


@contextmanager
def ollama_daemon(home):
    """A real daemon on a free loopback port; yields the environment that reaches it."""
    with socket.create_server(("127.0.0.1", 0)) as unused:
        address = unused.getsockname()
    env = {
        "HOME": str(home),
        "OLLAMA_HOST": f"127.0.0.1:{address[1]}",
        "OLLAMA_MODELS": str(home / "models"),
        "OLLAMA_NO_CLOUD": "1",
    }
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([ollama(), "serve"], env=env, **quiet) as daemon:
        try:
            while subprocess.run([ollama(), "list"], env=env, **quiet).returncode:
                assert daemon.poll() is None, "ollama serve exited"
                time.sleep(0.05)
            yield env
        finally:
            daemon.terminate()
