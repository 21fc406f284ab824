import os
import tempfile
from pathlib import Path

import pytest

from nemoclaw.installer.inspection import inspect_artifact
from tests.installer.inspection.artifacts import refusal, write_gguf, write_shard

OLD, NEW = "a" * 40, "b" * 40


def add_snapshot(repository, revision):
    """As the hub library leaves it: a link to the repository's blob, which links to the shared store."""
    snapshot = repository / "snapshots" / revision
    snapshot.mkdir(parents=True)
    (repository / "blobs").mkdir(exist_ok=True)
    write_shard(repository.parent / "blobs" / revision, "a")
    (repository / "blobs" / revision).symlink_to(f"../../blobs/{revision}")
    (snapshot / "model.safetensors").symlink_to(f"../../blobs/{revision}")


@pytest.fixture
def repository(tmp_path):
    add_snapshot(tmp_path / "models--org--some-name", OLD)
    return tmp_path / "models--org--some-name"


@pytest.mark.parametrize("within", ["", f"snapshots/{OLD}", f"snapshots/{OLD}/model.safetensors"])
def test_a_cached_model_knows_its_repository_and_revision(repository, within):
    assert inspect_artifact(repository / within).provenance == {
        "repository": "org/some-name",
        "revision": OLD,
    }


def test_among_snapshots_only_main_is_chosen(repository):
    add_snapshot(repository, NEW)
    assert "has 2 snapshots" in refusal(repository)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(f"{NEW}\n")
    assert inspect_artifact(repository).provenance["revision"] == NEW


def test_a_repository_copied_without_the_shared_store_is_refused(repository):
    (repository.parent / "blobs" / OLD).unlink()
    assert f"model.safetensors: links to ../../blobs/{OLD}, which is missing" in refusal(repository)


def test_a_dangling_tokenizer_is_refused(repository):
    (repository / "snapshots" / OLD / "tokenizer.json").symlink_to("../../blobs/gone")
    assert "tokenizer.json: links to ../../blobs/gone" in refusal(repository)


def test_a_gguf_repository_must_hold_one_model_besides_its_projector(tmp_path):
    snapshot = tmp_path / "models--org--name/snapshots" / OLD
    model = write_gguf(snapshot / "Q4/m.gguf")
    write_gguf(snapshot / "mmproj-F16.gguf")
    assert inspect_artifact(snapshot).path == str(model)
    write_gguf(snapshot / "Q8/m.gguf")
    assert "holds 2 models: 'Q4/m.gguf', 'Q8/m.gguf'" in refusal(snapshot)


@pytest.mark.parametrize("name", ["sha256-0123", "M.GGUF", "m.safetensors"])
def test_content_decides_the_format(tmp_path, name):
    assert inspect_artifact(write_gguf(tmp_path / name)).format == "gguf"
    assert inspect_artifact(write_shard(tmp_path / name, "a")).format == "safetensors"


def test_a_relative_path_is_reported_in_full(tmp_path, monkeypatch):
    path = write_gguf(tmp_path / "m.gguf")
    monkeypatch.chdir(tmp_path)
    assert inspect_artifact(Path("m.gguf")).path == inspect_artifact(Path()).path == str(path)


@pytest.mark.timeout(10)
@pytest.mark.parametrize(
    ("name", "make", "says"),
    [
        ("m.gguf", lambda path: None, "No such file"),
        ("m.gguf", os.mkfifo, "not a regular file"),
        ("m", lambda path: (path.mkdir(), os.mkfifo(path / "m.safetensors")), "not a regular file"),
        ("m.gguf", lambda path: path.symlink_to(path), "links to"),
        ("m", Path.mkdir, "holds no weights"),
        ("models--a--b", lambda path: (path / "blobs").mkdir(parents=True), "has no snapshot"),
        ("m.gguf", Path.touch, "the file has 0"),
        ("m.safetensors", Path.touch, "the file has 0"),
        ("m.gguf", lambda path: path.write_text("<!DOCTYPE html>"), "begins with b'<!DO'"),
        ("m.bin", lambda path: path.write_text("PK"), "not a model in a known format"),
        ("m.gguf", lambda path: path.write_text("version https://git-lfs"), "Git LFS pointer"),
    ],
)
def test_what_is_not_a_model_is_refused(tmp_path, name, make, says):
    make(tmp_path / name)
    assert says in refusal(tmp_path / name)


def test_an_unreadable_shard_is_named():
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        write_shard(Path(name, "m.safetensors"), "a").chmod(0)
        user = os.geteuid()
        os.seteuid(user or 65534)  # root reads anything
        try:
            message = refusal(Path(name))
        finally:
            os.seteuid(user)
    assert "m.safetensors: cannot be read: Permission denied" in message
