import os

import pytest

from tests.standins.hub import Hub


@pytest.fixture
def hub(monkeypatch):
    """A stand-in hub that the environment points to, with no proxy and no login of the user's."""
    for name in os.environ.copy():
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HF_TOKEN", "hf_canary")
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    with Hub() as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        yield server
