"""Operators, states, scopes and freshness: what makes one requirement pass."""

import dataclasses

import pytest

from tests.serving.support import (
    GB,
    GPU,
    LAPTOP,
    RTX_4090,
    SPARK,
    catalog_of,
    changed,
    entity,
    fact,
    node,
    preset,
    refusal,
    report_of,
    select,
    survey,
    verdict,
)


@pytest.mark.parametrize(
    ("operator", "value", "passes"),
    [
        ("equals", 2, [2]),
        ("oneOf", [1, 3], [1, 3]),
        ("atLeast", 3, [3, 4]),
        ("atMost", 2, [1, 2]),
        ("between", [2, 3], [2, 3]),
        ("between", [4, 4], [4]),
    ],
)
def test_scalar_operators_include_their_bounds(operator, value, passes):
    requirement = fact("cluster.nodeCount", operator, value)
    assert [n for n in (1, 2, 3, 4) if verdict(requirement, survey(*[LAPTOP] * n)).passed] == passes


@pytest.mark.parametrize(
    ("operator", "value", "alike", "mixed"),
    [
        ("allEqual", "arm64", True, False),
        ("contains", "arm64", True, True),
        ("contains", "amd64", False, True),
        ("containsAll", ["amd64", "arm64"], False, True),
    ],
)
def test_collection_operators_range_over_node_groups(operator, value, alike, mixed):
    requirement = fact("cluster.nodeGroups.software.architecture", operator, value)
    assert verdict(requirement, survey(SPARK, SPARK)).passed is alike
    assert verdict(requirement, survey(SPARK, RTX_4090)).passed is mixed


@pytest.mark.parametrize(
    ("driver", "operator", "value", "passes"),
    [
        ("580.65.06", "atLeast", "580.65.6", True),
        ("580.65.05", "atLeast", "580.65.06", False),
        ("580.105.08", "atLeast", "580.65.06", True),
        ("1000.1", "atMost", "999", False),
        ("580", "between", ["580.0.0", "590"], True),
        ("590.0.1", "between", ["580", "590"], False),
        ("N/A", "atMost", "999", False),
    ],
)
def test_versions_compare_as_numbers(driver, operator, value, passes):
    requirement = entity("observation", "gpu.driver_version", operator=operator, value=value)
    assert verdict(requirement, changed(RTX_4090, {"gpu.driver_version": driver})).passed is passes


@pytest.mark.parametrize(
    ("kind", "name", "yes", "no"),
    [
        ("observation", "os.wsl", {"state": "present"}, {"state": "absent"}),
        ("capability", "docker.available", {"state": "present"}, {"state": "absent"}),
        ("qualification", "platform.dgx_spark", {"status": "qualified"}, {"status": "unqualified"}),
    ],
)
@pytest.mark.parametrize(
    ("reading", "passes"), [(True, [True, False]), (False, [False, True]), (None, [False] * 2)]
)
def test_unknown_satisfies_neither_state(kind, name, yes, no, reading, passes):
    host = changed(LAPTOP, {name: reading})
    assert [verdict(entity(kind, name, **wanted), host).passed for wanted in (yes, no)] == passes


def test_an_entity_that_the_report_leaves_out_is_unknown():
    report = report_of(LAPTOP, capabilities=())
    assert verdict(entity("capability", "docker.available", state="absent"), report).found.state == "unknown"


@pytest.mark.parametrize(
    ("capability", "state"), [(False, "unqualified"), (None, "unknown"), (True, "unknown")]
)
def test_a_missing_qualification_is_unqualified_only_on_another_platform(capability, state):
    report = report_of(changed(LAPTOP, {"platform.dgx_spark": capability}), qualifications=())
    assert verdict(entity("qualification", "platform.dgx_spark"), report).found.state == state


@pytest.mark.parametrize(
    ("scope", "passes", "read_on"),
    [
        ({"scope": "controller"}, True, "a"),
        ({"scope": "everyNode"}, False, "c"),
        ({"scope": "nodeGroup", "nodeGroup": "workers"}, True, "b"),
        ({"scope": "nodeGroup", "nodeGroup": "spares"}, False, "c"),
        ({"scope": "nodeGroup", "nodeGroup": "nobody"}, False, None),
    ],
)
def test_a_scope_says_which_nodes_must_pass(scope, passes, read_on):
    cluster = survey(SPARK, node(SPARK, "b", group="workers"), node(LAPTOP, "c", group="spares"))
    found = verdict(entity("capability", "docker.available", **scope), cluster)
    assert (found.passed, found.node) == (passes, read_on)


@pytest.mark.parametrize(
    ("hosts", "state"),
    [
        ((RTX_4090, SPARK), "present"),
        ((RTX_4090, LAPTOP), "absent"),
        ((RTX_4090, changed(RTX_4090, total=None)), "unknown"),
        ((LAPTOP, changed(RTX_4090, total=None)), "unknown"),
        ((changed(LAPTOP, {"gpu.count": None}),), "unknown"),
    ],
)
def test_a_projection_is_present_only_when_every_source_is(hosts, state):
    assert verdict(fact(f"{GPU}.minMemoryBytes"), survey(*hosts)).found.state == state


@pytest.mark.parametrize(("free", "passes"), [(70 * GB, True), (70 * GB - 1, False), (None, False)])
def test_a_share_of_memory_is_never_rounded_up(free, passes):
    requirement = fact(f"{GPU}.minAvailableMemoryPercent", "atLeast", 70)
    assert verdict(requirement, changed(RTX_4090, total=100 * GB, free=free)).passed is passes


@pytest.mark.parametrize(
    ("requirement", "good_for"),
    [
        (fact(f"{GPU}.minAvailableMemoryBytes"), 30),
        (entity("capability", "docker.available"), 300),
        (entity("observation", "os.platform"), 3600),
    ],
)
def test_a_stale_reading_stops_the_selection_instead_of_lowering_it(requirement, good_for):
    catalog = catalog_of(preset("best", requirement, priority=2), preset("lesser", priority=1))
    assert select(node(RTX_4090, age_seconds=good_for), catalog=catalog).preset.id == "best"
    for age in (good_for + 1, -1):
        assert refusal(select, node(RTX_4090, age_seconds=age), catalog=catalog).code == "report_stale"


def test_one_stale_peer_is_enough_and_is_named():
    cluster = survey(SPARK, node(SPARK, "far", age_seconds=301))
    assert (
        "on far is 301 s old" in refusal(verdict, entity("capability", "docker.available"), cluster).message
    )


def test_an_observation_that_we_do_not_know_is_ignored():
    report = report_of(RTX_4090)
    novel = report.observations[0]._replace(id="host.from.the.future")
    newer = dataclasses.replace(report, schema_version="1.9.0", observations=(*report.observations, novel))
    assert select(newer).preset == select(report).preset
