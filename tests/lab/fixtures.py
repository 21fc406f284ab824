"""The pytest plugin of the lab: its fixtures, and which marked tests run on this machine."""

import os

import pytest

from tests.lab.lab import Lab, missing


def pytest_addoption(parser):
    parser.addoption("--vllm", action="store_true", help="also run the slow tests with real vLLM on the CPU")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if item.get_closest_marker("vllm") and not item.config.getoption("--vllm"):
        pytest.skip("real vLLM runs only with --vllm")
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
