"""From one lab host to another whose only link is down."""

import shutil

import pytest

from tests import assets
from tests.containers.support import LabUser, Rig
from tests.lab.host import TESTER
from tests.offline.support import refuses_every_changed_file

pytestmark = pytest.mark.lab


@pytest.fixture
def stick(lab):
    folder = lab.folder / "stick"
    folder.mkdir()
    shutil.chown(folder, TESTER, TESTER)
    return folder / "my bundle"


def cut_off(user):
    user.host.ip("link set eth0 down")
    return user


def files_of(user):
    return user.host.run(["find", ".", "-type", "f"]).stdout


def test_a_container_preset_travels_from_a_host_with_neither_gpu_nor_docker(lab, stick):
    far = cut_off(Rig(lab))
    preset = far.vllm("one", recipe=far.component())
    near = LabUser(lab.host("near", docker=False), far.catalog)
    near.environment = dict(far.environment)

    missing = far.install(preset, "--offline", expect=2).error
    assert (missing["code"], set(missing["missing"])) == (
        "offline_missing",
        {"image", "components", "weights"},
    )

    exported = near.json("cache", "export", "--preset", preset, stick).json["bundle"]
    assert files_of(near) == ""
    refuses_every_changed_file(far, stick)
    assert files_of(far) == far.host.docker("images", "--quiet") == ""

    imported = far.json("cache", "import", stick).json["bundle"]
    (said_there,), (said_here,) = exported["notices"], imported["notices"]
    listing = next(word for word in said_there.split() if len(word) > 60)
    assert listing in said_here
    assert "cannot be proved offline" in said_here

    done = far.install(preset, "--offline")
    assert done.json["deployment"]["state"] == "serving"
    assert not done.acted & {"image", "weights"}
    assert far.host.docker("exec", far.container()["Id"], "python3", "-c", "import extra") == ""

    assert [it["description"] for it in far.json("cache", "prune", "--yes").json["removed"]] == [
        "the imported files of extra 1.0"
    ]
    far.json("stop")
    assert far.json("start").json["deployment"]["healthy"]
    far.json("uninstall", "--purge", "--yes")
    assert files_of(far) == far.host.docker("images", "--quiet") == ""


@pytest.mark.engine
def test_the_starter_travels_to_a_host_that_has_no_conda(lab, stick, user, starter_hub):
    near, far = (LabUser(lab.host(name, docker=False)) for name in ("near", "far"))
    cut_off(far).host.run(["sh", "-c", "rm -f $(command -v micromamba)"], user="root")
    # No lab host reaches conda-forge, so the first is stocked from outside.
    user.provide(shutil.which("micromamba"))
    del user.environment["https_proxy"]
    user.json("cache", "export", "--preset", "ollama.starter", lab.folder / "first")
    near.json("cache", "import", lab.folder / "first")

    near.json("cache", "export", "--preset", "ollama.starter", stick)
    refuses_every_changed_file(far, stick)
    assert far.json("cache", "import", stick).json["bundle"]["notices"] == []
    done = far.install("ollama.starter", "--offline")

    assert done.events[0]["selection"]["model"] == assets.STARTER_REPO
    assert done.events[0]["preflight"]["downloads"] == {}
    assert done.json["deployment"]["state"] == "serving"
    far.json("cache", "prune", "--yes")
    assert far.json("install", "--offline").acted == {"verify"}
    far.json("uninstall", "--purge", "--yes")
    assert files_of(far) == ""
