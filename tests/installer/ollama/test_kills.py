"""kill -9 during each step, from each source of the engine and of the model."""

import hashlib
import os
import tarfile

import pytest
import zstandard

from tests import assets, ollama
from tests.catalogs import variant, write_catalog
from tests.faults import step_ids, strike

pytestmark = pytest.mark.engine
REFETCH_LIMIT = 64 << 20
MODEL_BYTES = 271_082_336


def midway(event):
    """Steps that transfer are struck in the middle, others as they start."""
    if event["step"] in {"weights", "pull"}:
        return event.get("bytes", 0) > 120e6
    return event["event"] == "started"


def kill_and_resume(user, preset, step, when=midway):
    planned = user.json("plan", "--preset", preset).json
    install = user.popen("install", "--preset", preset, "--yes", "--json")
    strike(install, step, install.kill, when)

    resumed = user.json("resume").json["deployment"]

    assert resumed["healthy"]
    assert resumed["selection"]["planDigest"] == planned["planDigest"]
    assert sorted(process.cmdline()[1] for process in user.processes()) == ["runner", "serve"], step
    user.run("uninstall", "--purge", "--yes")
    assert (user.processes(), user.files()) == ([], set()), step


def test_the_starter_resumes_after_a_kill_in_each_step(with_conda, starter_hub):
    steps = step_ids(with_conda.json("plan", "--preset", "ollama.starter").json)
    assert steps == ["engine", "ollama", "wait", "weights", "create", "load", "verify"]
    for step in steps:
        starter_hub.served.clear()
        starter_hub.rate = 100e6 if step == "weights" else None
        kill_and_resume(with_conda, "ollama.starter", step)
        assert starter_hub.served["model.safetensors"] <= 269_060_552 + REFETCH_LIMIT


def test_a_killed_pull_goes_on_where_it_was(with_ollama, registry, tmp_path):
    with_ollama.catalog = write_catalog(tmp_path, ollama.pulled("tier", f"{registry.address}/lab/smol:tools"))
    registry.rate = 60e6

    kill_and_resume(with_ollama, "tier", "pull")

    assert MODEL_BYTES < registry.carried <= MODEL_BYTES + REFETCH_LIMIT


def release_archive():
    """conda-forge's Ollama, laid out as the official archive is."""

    def pack(folder):
        folder.mkdir()
        with (
            zstandard.open(folder / "ollama-linux.tar.zst", "wb") as file,
            tarfile.open(None, "w|", file) as tar,
        ):
            for part in ("bin", "lib"):
                tar.add(assets.ollama().parent.parent / part, part)

    return assets.once("ollama-archive", pack) / "ollama-linux.tar.zst"


@pytest.mark.parametrize("moment", ["progress", "phase"], ids=["downloading", "unpacking"])
def test_the_official_archive_is_fetched_checked_and_unpacked_across_a_kill(
    user, starter_hub, tmp_path, moment
):
    archive = release_archive()
    file = {"url": starter_hub.add_file(archive), "sha256": hashlib.sha256(archive.read_bytes()).hexdigest()}
    release = {"version": "0.24.0", "os": os.uname().sysname.lower(), "architectures": ["amd64", "arm64"]}
    recipe = {"runtime.releases": [release | {"files": [file]}]}
    user.catalog = write_catalog(tmp_path, variant("ollama.starter", recipe=recipe))
    assert user.json("plan", "--preset", "ollama.starter").json["plan"]["settings"]["source"] == "archive"

    starter_hub.rate = 60e6
    kill_and_resume(user, "ollama.starter", "engine", lambda event: event["event"] == moment)

    assert starter_hub.served[archive.name] >= archive.stat().st_size
