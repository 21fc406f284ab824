import pytest

from tests.containers.support import Rig


@pytest.fixture
def rig(lab):
    return Rig(lab)
