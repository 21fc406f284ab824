import signal

import pytest

from tests import assets
from tests.standins.hub import Hub
from tests.user import User

pytest_plugins = ["tests.lab.fixtures"]
ON_REQUEST = {"vllm": "real vLLM on the CPU", "packaging": "every way to install the package"}


def pytest_addoption(parser):
    for marker, what in ON_REQUEST.items():
        parser.addoption(f"--{marker}", action="store_true", help=f"also test {what}")


def pytest_configure():
    # Under nohup or in the background, our commands would inherit deafness to the signals that tests send.
    for number in (signal.SIGHUP, signal.SIGINT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_collection_modifyitems(config, items):
    for marker, what in ON_REQUEST.items():
        for item in items:
            if item.get_closest_marker(marker) and not config.getoption(marker):
                item.add_marker(pytest.mark.skip(f"{what} is tested only with --{marker}"))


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
