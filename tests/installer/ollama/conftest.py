import shutil

import pytest

from tests import assets, ollama
from tests.standins.link import Link


@pytest.fixture
def with_ollama(user):
    user.provide(assets.ollama())
    return user


@pytest.fixture
def with_conda(user):
    user.provide(shutil.which("micromamba"))
    del user.environment["https_proxy"]
    return user


@pytest.fixture
def registry(tmp_path):
    """A real registry behind a link that counts bytes."""
    with ollama.registry(tmp_path / "registry") as port, Link(port) as link:
        link.storage = tmp_path / "registry/docker/registry/v2"
        yield link


@pytest.fixture
def own_daemon(user, tmp_path):
    """The address of a daemon that the user was already running, with a model of theirs."""
    (tmp_path / "theirs").mkdir()
    with assets.ollama_daemon(tmp_path / "theirs") as environment:
        ollama.create(environment, "mine:latest")
        user.environment["OLLAMA_HOST"] = environment["OLLAMA_HOST"]
        yield environment["OLLAMA_HOST"]
