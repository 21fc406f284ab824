"""The pytest plugin of the lab: its fixtures, and which marked tests run on this machine."""

import os

import pytest

from tests.lab.lab import Lab, missing


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    wants_lab = item.get_closest_marker("lab") or "lab" in getattr(item, "fixturenames", ())
    if wants_lab and (needs := missing()):
        message = f"the lab needs Debian with: {', '.join(needs)} (see docs/testing.md)"
        if os.environ.get("NEMOCLAW_REQUIRE_LAB") == "1":
            pytest.fail(message, pytrace=False)
        pytest.skip(message)


@pytest.fixture
def lab():
    with Lab() as lab:
        yield lab


@pytest.fixture
def host(lab):
    """A host with Docker and no GPU."""
    return lab.host("a")
