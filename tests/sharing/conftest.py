import pytest

from tests import assets


@pytest.fixture
def starter(user, starter_hub):
    """A user with Ollama installed, who can install the starter."""
    user.provide(assets.ollama())
    return user
