"""`engines`, `inspect`, and what nemoclaw says of itself."""

import hashlib
import json
import subprocess
import sys

import pytest

from nemoclaw.catalog.loader import load_catalog
from nemoclaw.version import REVISION, VERSION
from tests import assets
from tests.installer.inspection.artifacts import key, string, write_gguf, write_shard
from tests.standins import ninfer
from tests.standins.docker_daemon import Docker, docker_daemon
from tests.user import ROOT


def engines(user, *arguments, **options):
    found = {}
    for engine in user.json("engines", *arguments, **options).json["engines"]:
        found.setdefault(engine["backend"], []).append(engine)
    return found


def program(path, line):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{line}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def llama(user):
    program(user.bin / "llama-server", '[ "$CUDA_VISIBLE_DEVICES" = -1 ] && echo "version: 9222 (abc)" >&2')


def test_a_bare_machine_has_four_absent_engines(user):
    found = engines(user)
    assert {backend: [it["state"] for it in copies] for backend, copies in found.items()} == {
        backend: ["absent"] for backend in ("ollama", "vllm", "llama-cpp", "ninfer")
    }


def test_every_engine_is_listed_in_one_shape(user, llama):
    program(user.bin / "ollama", "echo 'Warning: client version is 0.13.3'")
    user.provide(program(user.folder / "venv/bin/vllm", f"echo ran > {user.folder}/ran"))
    metadata = user.folder / "venv/lib/python3.12/site-packages/vllm-0.20.2.dist-info/METADATA"
    metadata.parent.mkdir(parents=True)
    metadata.write_text("Name: vllm\nVersion: 0.20.2\n")
    found = [
        it for (it,) in engines(user, "--engine-path", ninfer.write_engine(user.folder / "engine")).values()
    ]

    assert [(it["source"], it["version"], it["routes"]["/v1/messages"]) for it in found] == [
        ("binary", "0.13.3", "unknown"),
        ("package", "0.20.2", "present"),
        ("binary", "9222", "present"),
        ("binary", "1.1.0", "present"),
    ]
    assert [it["features"]["nativeNvfp4Weights"] for it in found] == ["unknown"] * 3 + ["absent"]
    assert len({(*it, *it["formats"], *it["routes"], *it["features"]) for it in found}) == 1
    assert not (user.folder / "ran").exists()


@pytest.mark.engine
def test_real_programs_tell_their_versions_or_leave_them_unknown(user):
    for real in (assets.ollama(), assets.llama_cpp() / "bin/llama-server"):
        user.provide(real)
    found = engines(user)
    assert [found[backend][0]["version"] for backend in ("ollama", "llama-cpp")] == ["0.24.0", None]


def test_the_catalogs_images_are_found_in_docker(user):
    image = next(it.spec.runtime.image for it in load_catalog().recipes.values() if it.spec.backend == "vllm")
    docker = Docker().routes()
    listing = [{"RepoDigests": [image]}, {"RepoDigests": None}]
    route = f"/v{docker['/version']['ApiVersion']}/images/json?only_ids=0&all=0"
    with docker_daemon(docker | {route: listing}) as socket:
        found = engines(user, env={"DOCKER_HOST": f"unix://{socket}"})
    assert [(it["source"], it["location"], it["version"]) for it in found["vllm"]] == [("image", image, None)]
    assert [it["state"] for it in found["llama-cpp"]] == ["absent"]


def test_behind_a_silent_docker_images_are_unknown(user):
    program(user.bin / "docker", "")
    assert [it["state"] for it in engines(user)["vllm"]] == ["unknown"]


def test_a_release_zip_is_hashed_and_its_channel_shown(user):
    engine = ninfer.write_engine(user.folder / "engine")
    assert (
        "NInfer 1.1.0 · sm89 · Preview"
        in user.run("engines", "--engine-path", ninfer.write_release(engine)).stdout
    )
    changed = ninfer.write_release(engine, outer={"sha256": "0" * 64})
    assert "SHA-256" in engines(user, "--engine-path", changed, expect=2)["ninfer"][0]["problem"]
    assert "does not exist" in user.run("engines", "--engine-path", engine / "no", expect=2).stdout


def test_inspect_names_the_engines_that_read_the_format(user, llama):
    found = user.json("inspect", write_gguf(user.folder / "a.gguf"), "--estimate-memory").json
    assert (found["valid"], found["contractVersion"], found["tensorCount"]) == (True, 1, 1)
    assert [it["backend"] for it in found["engines"]] == ["llama-cpp"]
    assert found["memoryEstimate"]["runtimeVramAvailable"] is False
    other = user.json("inspect", write_shard(user.folder / "a.safetensors", "a")).json
    assert (other["engines"], other["presets"], "memoryEstimate" in other) == ([], [], False)


def test_inspect_finds_a_cached_model_by_its_id_and_names_its_preset(user):
    folder = f"models--{assets.STARTER_REPO.replace('/', '--')}/snapshots/{assets.STARTER_REVISION}"
    (snapshot := user.home / ".cache/huggingface/hub" / folder).mkdir(parents=True)
    (snapshot / "model.safetensors").symlink_to(assets.starter_model() / "model.safetensors")
    found = user.json("inspect", f" {assets.STARTER_REPO.lower()}").json
    assert found["provenance"]["revision"] == assets.STARTER_REVISION
    assert "ollama.starter" in [it["id"] for it in found["presets"]]


def test_an_invalid_model_fails_in_the_contracts_shape(user):
    cut = write_gguf(user.folder / "a.gguf", payload_bytes=8)
    for path in (cut, user.folder / "missing"):
        found = user.json("inspect", path, expect=1).json
        assert (found["schemaVersion"], found["contractVersion"], found["valid"]) == (1, 1, False)
        assert found["error"]["code"] == "artifact_invalid"
    assert "[artifact_invalid]" in user.run("inspect", cut, expect=1).stderr


def test_a_models_own_words_stay_text(user):
    name = key("general.name", 8, "") + string("a\x1b[2J\nEngine forged")
    shown = user.run("inspect", write_gguf(user.folder / "a.gguf", [name]), "--estimate-memory").stdout
    assert "a\ufffd[2J Engine forged" in shown


@pytest.mark.parametrize(("formats", "users"), [(["bf16"], ["ninfer"]), (["nvfp4"], [])])
def test_a_ninfer_artifact_goes_to_its_own_inspector(user, formats, users):
    engine = ninfer.write_engine(user.folder / "engine", says={"provenance": "any JSON", "later": 1})
    model = ninfer.write_artifact(user.folder / "a.ninfer", formats=formats)
    found = user.json("inspect", model, "--engine-path", engine).json
    assert (found["format"], found["weightFormats"], found["modelFeatures"]["mtp"]) == (
        "ninfer",
        formats,
        True,
    )
    assert found["compatibility"]["compatibleWithBuild"] is bool(users)
    assert [it["backend"] for it in found["engines"]] == users


@pytest.mark.parametrize(
    "script",
    [
        {"inspection": "noise"},
        {"inspection": "endless"},
        {"says": {"contractVersion": 2}},
        {"says": {"fileBytes": "many"}},
    ],
)
def test_a_broken_inspector_is_not_a_verdict_on_the_model(user, script):
    engine = ninfer.write_engine(user.folder / "engine", **script)
    model = ninfer.write_artifact(user.folder / "a.ninfer")
    assert user.json("inspect", model, "--engine-path", engine, expect=1).error["code"] == "inspector_failed"


def test_no_inspector_is_run_from_a_zip(user):
    archive = ninfer.write_release(ninfer.write_engine(user.folder / "engine"))
    model = ninfer.write_artifact(user.folder / "a.ninfer")
    for more in ([], ["--engine-path", archive]):
        assert user.json("inspect", model, *more, expect=2).error["code"] == "engine_unavailable"


def test_nemoclaw_tells_its_identity_and_repeats_it_with_its_capabilities(user):
    identity, capabilities = (
        json.loads(user.run(flag).stdout) for flag in ("--version-json", "--capabilities-json")
    )
    assert (identity["contractVersion"], identity["engineVersion"], identity["buildId"]) == (
        1,
        VERSION,
        REVISION,
    )
    assert identity.items() <= capabilities.items()
    assert capabilities["catalogDigest"] == load_catalog().digest
    assert capabilities["backends"] == ["llama-cpp", "ninfer", "ollama", "vllm"]
    assert "ninfer.single/v1" in capabilities["adapters"]
    assert "only argument" in user.run("--version-json", "status", expect=2).stderr


def test_building_the_package_writes_its_release_manifest(tmp_path):
    source = tmp_path / "source"
    source.mkdir()
    subprocess.run(
        ["cp", "-r", "nemoclaw", "scripts", "pyproject.toml", "README.md", source], cwd=ROOT, check=True
    )
    subprocess.run([sys.executable, "-m", "build", source], check=True, capture_output=True)
    (wheel,) = source.glob("dist/*.whl")
    manifest = json.loads((source / "dist/release-manifest.json").read_text())
    assert manifest["sha256"] == hashlib.sha256(wheel.read_bytes()).hexdigest()
    assert (manifest["fileName"], manifest["sizeBytes"]) == (wheel.name, wheel.stat().st_size)
    assert (manifest["engineVersion"], manifest["channel"]) == (VERSION, "preview")
    assert manifest["buildId"] in (source / "nemoclaw/_revision.py").read_text()
