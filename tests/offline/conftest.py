import hashlib

import pytest

from tests.catalogs import variant, write_catalog
from tests.standins.hub import Hub

REVISION = "1" * 40


@pytest.fixture
def hub(user):
    with Hub() as hub:
        user.environment["HF_ENDPOINT"] = hub.url
        yield hub


@pytest.fixture
def small(user, hub, tmp_path):
    """A preset with two pinned files that are no model: they can be carried, and never served."""
    (folder := tmp_path / "model").mkdir()
    files = []
    for name, size in (("a.safetensors", 300_000), ("b.safetensors", 200_000)):
        (folder / name).write_bytes(content := name.encode().ljust(size))
        files.append({"path": name, "size": size, "sha256": hashlib.sha256(content).hexdigest()})
    hub.add_repo("lab/small", REVISION, folder)
    recipe = {"model.id": "lab/small", "model.revision": REVISION, "model.files": files}
    user.catalog = write_catalog(
        tmp_path / "catalog",
        variant("ollama.starter", "small", recipe=recipe | {"model.downloadBytes": 500_000}),
    )
    return "small"


@pytest.fixture
def bundle(user, small, tmp_path):
    user.json("cache", "export", "--preset", small, "--no-engine", tmp_path / "bundle")
    return tmp_path / "bundle"
