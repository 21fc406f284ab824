import pytest

from tests.installer.ninfer.support import Bench
from tests.standins.hub import Hub


@pytest.fixture
def bench(user):
    with Hub() as hub:
        yield Bench(user, hub)
