import pytest

from tests import assets
from tests.standins.hub import Hub
from tests.user import User

pytest_plugins = ["tests.lab.fixtures"]


@pytest.fixture
def user(tmp_path):
    user = User(tmp_path / "user")
    yield user
    user.close()


@pytest.fixture
def starter_hub(user):
    """A loopback hub that serves the real starter model to `user`, and counts what it sends."""
    with Hub() as hub:
        hub.add_repo(assets.STARTER_REPO, assets.STARTER_REVISION, assets.starter_model())
        user.environment["HF_ENDPOINT"] = hub.url
        yield hub
