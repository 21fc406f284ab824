"""Where an Ollama plan takes its engine from, and that a deployment keeps it."""

import pytest

from nemoclaw.serving.materializers.ollama import settings_of
from nemoclaw.serving.plan import Archive, CondaPackage, Weights
from tests.serving.support import LAPTOP, RTX_4090, asking, changed, plan_for, refusal

URL = "http://127.0.0.1:11434"
DAEMON = {"ollama.daemon_url": URL, "ollama.daemon_version": "0.40.0"}
BINARY = {"ollama.binary": "/usr/bin/ollama", "ollama.binary_version": "0.40.0"}
CONDA = {"toolchain.conda": "/usr/bin/micromamba"}
EVERYTHING = DAEMON | BINARY | CONDA
STARTER = {"preset": "ollama.starter"}


def plan_on(readings, options=STARTER, **site):
    return plan_for(changed(RTX_4090, readings), asking(**options), **site)


@pytest.mark.parametrize(
    ("readings", "options", "source", "fetched"),
    [
        (EVERYTHING, STARTER, "daemon", []),
        (BINARY | CONDA, STARTER, "binary", []),
        (CONDA, STARTER, "conda", [CondaPackage]),
        ({}, STARTER, "archive", [Archive]),
        (EVERYTHING, STARTER | {"gpu": "0"}, "binary", []),
        (EVERYTHING, STARTER | {"port": 9000}, "binary", []),
        (EVERYTHING | {"ollama.daemon_version": "0.1.0"}, STARTER, "binary", []),
        (BINARY | {"ollama.binary_version": None}, STARTER, "archive", [Archive]),
        (CONDA, {}, "archive", [Archive]),
    ],
)
def test_the_engine_comes_from_the_first_source_that_will_do(readings, options, source, fetched):
    plan = plan_on(readings, options)
    assert settings_of(plan).source == source
    assert [type(it) for it in plan.head.artifacts if not isinstance(it, Weights)] == fetched
    assert len(plan.head.services) == (source != "daemon")


@pytest.mark.parametrize(
    ("first", "later"),
    [({}, EVERYTHING), (CONDA, EVERYTHING), (CONDA, {}), (BINARY, EVERYTHING), (DAEMON, BINARY)],
)
def test_a_deployment_keeps_its_source_when_the_machine_changes(first, later):
    installed = plan_on(first)
    assert plan_on(later, installed=installed).digest == installed.digest
    assert plan_on(later).digest != installed.digest


def test_another_deployments_daemon_is_not_taken_for_the_users():
    assert settings_of(plan_on(DAEMON, our_engines=frozenset({URL}))).source == "archive"


def test_a_daemon_that_is_not_ours_serves_a_derived_name_and_is_disclosed():
    plan = plan_on(DAEMON, {}, name="work")
    assert (plan.endpoint.url, plan.endpoint.model) == (f"{URL}/v1", "nemoclaw/work:latest")
    assert settings_of(plan).store is None
    assert "may evict" in plan.about.notices[0]


def test_our_own_daemon_is_on_loopback_with_the_context_and_gpu_of_the_plan():
    plan = plan_on({}, {})
    wanted = {
        "OLLAMA_HOST": "http://127.0.0.1:11435",
        "OLLAMA_CONTEXT_LENGTH": "65536",
        "OLLAMA_KEEP_ALIVE": "-1",
        "CUDA_VISIBLE_DEVICES": "GPU-0",
    }
    assert plan.head.services[0].environment.items() >= wanted.items()
    assert (plan.endpoint.on_gpu, plan_for(LAPTOP).endpoint.on_gpu) == (True, False)


def test_windows_placement_starts_nothing_in_wsl():
    url = "http://172.20.0.1:11434"
    readings = {"ollama.windows_placement": True, "ollama.windows_daemon_url": url}
    plan = plan_on(readings | BINARY, {"alias": "express"})
    assert (settings_of(plan).source, plan.engine_url, plan.head.services) == ("windows-host", url, ())


def test_an_unlisted_tag_is_disclosed_as_unpinned_and_takes_the_workload():
    plan = plan_on({}, {"model": "other", "backend": "ollama", "agent": "codex"})
    assert (settings_of(plan).tag, plan.endpoint.context_tokens) == ("other:latest", 64_000)
    assert plan.endpoint.tool_calls
    assert "unpinned" in plan.about.notices[-1]


@pytest.mark.parametrize("tag", ["a b:1", "x:1\nFROM y", "-rf:1", "a:b:c"])
def test_what_is_no_tag_is_refused(tag):
    assert refusal(plan_on, {}, {"model": tag}).code == "invalid_input"
