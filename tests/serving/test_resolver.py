"""The resolver's rules, and the order in which they apply."""

import pytest
from msgspec.structs import replace

from nemoclaw.readiness.report import Capability, State
from nemoclaw.serving.facts import Fact
from nemoclaw.serving.readings import combine
from nemoclaw.serving.registry import REGISTRY
from nemoclaw.serving.survey import Survey, TopologyArtifact
from tests.serving.support import (
    GB,
    LAPTOP,
    RTX_4090,
    SPARK,
    asking,
    catalog_of,
    changed,
    entity,
    fact,
    finding,
    node,
    plan_for,
    preset,
    refusal,
    report_of,
    select,
    survey,
)

ON_A_SPARK = entity("qualification", "platform.dgx_spark")
CATALOG = catalog_of(
    preset("disabled", priority=900, selection="disabled"),
    preset("by-name", priority=800, selection="explicit-only"),
    preset("by-name-on-a-spark", ON_A_SPARK, priority=700, selection="explicit-only"),
    preset("spark", ON_A_SPARK, priority=600),
    preset("other-backend", priority=500, backend="ollama"),
    preset("anywhere", priority=400),
    preset("tied-below", priority=100),
    preset("tied-below-too", priority=100),
)
GOOD = report_of(RTX_4090)


@pytest.mark.parametrize(
    ("host", "options", "chosen", "source"),
    [
        (SPARK, {}, "spark", "automatic"),
        (LAPTOP, {}, "other-backend", "automatic"),
        (LAPTOP, {"backend": "vllm"}, "anywhere", "automatic"),
        (SPARK, {"preset": "tied-below"}, "tied-below", "explicit"),
        (SPARK, {"preset": "BY-NAME-on-a-spark", "backend": "vllm"}, "by-name-on-a-spark", "explicit"),
        (SPARK, {"model": "Acme/Small"}, "by-name", "explicit"),
        (SPARK, {"recipe": "small"}, "by-name", "explicit"),
    ],
)
def test_the_highest_admitted_match_wins(host, options, chosen, source):
    selection = select(host, asking(**options), CATALOG)
    assert (selection.preset.id, selection.source) == (chosen, source)


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ({"preset": "anywere"}, "unknown_preset", "Did you mean anywhere?"),
        ({"model": "acme/smal"}, "unknown_model", "Did you mean acme/small?"),
        ({"backend": "sglang"}, "unknown_backend", "--backend"),
        ({"preset": "disabled"}, "preset_disabled", "disabled"),
        (
            {"preset": "anywhere", "backend": "ollama"},
            "conflicting_intent",
            "(anywhere) and --backend (ollama)",
        ),
        ({"preset": "spark"}, "no_preset_fits", "spark needs a DGX Spark; this is not one"),
    ],
)
def test_explicit_intent_has_no_fallback(options, code, words):
    error = refusal(select, LAPTOP, asking(**options), CATALOG)
    assert error.code == code
    assert words in f"{error.message} {error.hint}"


def test_a_named_preset_is_the_only_one_evaluated():
    assert [it.preset.id for it in select(SPARK, asking(preset="anywhere"), CATALOG).matches] == ["anywhere"]


def test_a_tie_at_the_top_is_refused_naming_both():
    error = refusal(
        select, LAPTOP, catalog=catalog_of(preset("one"), preset("two"), preset("low", priority=1))
    )
    assert (error.code, error.message) == ("ambiguous_selection", "one and two fit equally, at priority 100.")


def test_presets_that_need_naming_are_not_chosen_but_are_suggested():
    catalog = catalog_of(preset("spark", ON_A_SPARK), preset("by-name", selection="explicit-only"))
    error = refusal(select, LAPTOP, catalog=catalog)
    assert error.code == "no_preset_fits"
    assert error.hint.startswith("--preset by-name fits here")


def test_a_kept_preset_is_judged_again_but_not_exchanged():
    assert select(SPARK, catalog=CATALOG, kept=CATALOG.presets["anywhere"]).preset.id == "anywhere"
    assert refusal(select, LAPTOP, catalog=CATALOG, kept=CATALOG.presets["spark"]).code == "no_preset_fits"


@pytest.mark.parametrize(
    ("fields", "code", "exit_code"),
    [
        ({"schema_version": "2.0.0"}, "report_invalid", 2),
        ({"mutated": True}, "report_invalid", 2),
        ({"capabilities": (Capability("host.a", State.PRESENT),) * 2}, "report_invalid", 2),
        ({"findings": (finding("info", capabilities=("host.dangling",)),)}, "report_invalid", 2),
        ({"provenance": GOOD.provenance._replace(source_revision="main")}, "report_invalid", 2),
        ({"status": "incompatible", "exit_code": 2}, "host_incompatible", 2),
        ({"status": "inconclusive", "exit_code": 3}, "host_inconclusive", 3),
        ({"findings": (finding("blocking"),)}, "host_incompatible", 2),
        ({"findings": (finding("fatal"),)}, "host_incompatible", 2),
    ],
)
@pytest.mark.parametrize("options", [{}, {"preset": "anywhere"}])
def test_every_report_must_be_admitted_whatever_is_asked(fields, code, exit_code, options):
    error = refusal(select, survey(GOOD, report_of(RTX_4090, **fields)), asking(**options), CATALOG)
    assert (error.code, error.exit_code) == (code, exit_code)


@pytest.mark.parametrize("nodes", [(), (node(GOOD, "a"), node(GOOD, "a"))])
def test_each_node_has_exactly_one_report(nodes):
    assert refusal(select, Survey(nodes), catalog=CATALOG).code == "report_invalid"


def test_the_rules_apply_in_order():
    """Everything is wrong at first; each mending uncovers the next rule's refusal."""
    forged = TopologyArtifact(
        id="forged", schema_version=1, status="qualified", subject=("a",), subject_digest="", output_digest=""
    )
    state = {
        "schema": 2,
        "mutated": True,
        "findings": (finding("blocking"),),
        "topologies": (forged,),
        "preset": "nothing",
        "backend": "ollama",
        "host": LAPTOP,
        "extra": ("--seed", "1"),
    }

    def attempt():
        report = report_of(state["host"], mutated=state["mutated"], findings=state["findings"])
        intent = asking(*state["extra"], preset=state["preset"], backend=state["backend"])
        catalog = replace(CATALOG, schema_version=state["schema"])
        return plan_for(survey(report, topologies=state["topologies"]), intent, catalog)

    for code, mended in [
        ("catalog_unsupported", {"schema": 1}),
        ("report_invalid", {"mutated": False}),
        ("host_incompatible", {"findings": ()}),
        ("topology_invalid", {"topologies": ()}),
        ("unknown_preset", {"preset": "spark"}),
        ("conflicting_intent", {"backend": "vllm"}),
        ("no_preset_fits", {"host": SPARK}),
        ("conflicting_intent", {"extra": ()}),
    ]:
        assert refusal(attempt).code == code
        state |= mended
    assert attempt().endpoint.model == "acme/small"


@pytest.mark.parametrize(
    ("host", "options", "chosen"),
    [
        (SPARK, {"alias": "express", "model": "qwen3.6-27b"}, "vllm.dgx-spark-gb10.single.qwen3-6-27b-fp8"),
        (SPARK, {"alias": "express", "backend": "ollama"}, "ollama.nvidia.qwen3-6-35b"),
        (RTX_4090, {"model": "other:7b"}, "ollama.custom"),
        (RTX_4090, {"model": "other", "backend": "ollama"}, "ollama.custom"),
        (RTX_4090, {"context": 65_536}, "ollama.nvidia.qwen3-5-9b"),
        (RTX_4090, {"context": 65_537}, "vllm.linux-amd64-nvidia.single.nemotron-3-nano-4b-fp8"),
        (changed(SPARK, total=62 * GB, free=55 * GB), {"agent": "codex"}, "ollama.nvidia.qwen3-6-35b"),
    ],
)
def test_aliases_tags_and_workloads_select_from_the_shipped_catalog(host, options, chosen):
    assert select(host, asking(**options)).preset.id == chosen


def test_a_new_fact_needs_only_a_registry_entry():
    def derive(snapshot):
        return combine((it.observed("host.memory.total_bytes") for it in snapshot.nodes), sum)

    added = Fact("cluster.memory.totalBytes", "bytes", derive, "{value} of memory in all")
    registry = replace(REGISTRY, facts={**REGISTRY.facts, added.path: added})
    catalog = catalog_of(preset("roomy", fact(added.path, "atLeast", 100 * GB)))

    selection = select(survey(LAPTOP, LAPTOP), catalog=catalog, registry=registry)
    assert selection.report.snapshot.facts[added.path].value == 128 * GB
    error = refusal(select, LAPTOP, catalog=catalog, registry=registry)
    assert error.message == "roomy needs 100.0 GB of memory in all; found 64.0 GB."
