"""Refusals, advice and the structured selection report."""

import pytest

from nemoclaw.catalog.loader import load_catalog
from nemoclaw.digests import digest
from nemoclaw.records import to_json
from nemoclaw.serving.advice import missed_preset, notices, smaller_preset
from nemoclaw.serving.snapshot import SNAPSHOT_API_VERSION
from tests.serving.support import (
    DOCKER,
    GB,
    LAPTOP,
    RTX_4090,
    SPARK,
    asking,
    card,
    changed,
    finding,
    node,
    refusal,
    report_of,
    select,
    with_gpus,
)

GENERIC = "vllm.linux-amd64-nvidia.single"
NANO = f"{GENERIC}.nemotron-3-nano-4b-fp8"
SPARK_DEFAULT = "vllm.dgx-spark-gb10.single.qwen3-6-35b-a3b-nvfp4"
VLLM = {"backend": "vllm"}


def without_docker(host):
    readings = {f"docker.{name}": False for name in DOCKER} | {"docker.runtime": None}
    missing = finding("warning", repair="Install Docker.", capabilities=("host.docker.available",))
    return report_of(changed(host, readings), findings=(missing,))


@pytest.mark.parametrize(
    ("host", "options", "words"),
    [
        (
            RTX_4090,
            {"model": "qwen3.6-27b"},
            "qwen3-6-27b-fp8 needs 48.0 GB on one GPU; the RTX 4090 has 25.8 GB.",
        ),
        (LAPTOP, VLLM, f"{NANO} needs a usable NVIDIA GPU; there is none."),
        (
            LAPTOP,
            {"backend": "llama-cpp"},
            "amd64-nvidia.single.nemotron-3-nano-30b-a3b needs a usable NVIDIA GPU",
        ),
        (
            changed(RTX_4090, compute_capability=86),
            VLLM,
            f"{NANO} needs compute capability 8.9; the RTX 4090 has 8.6",
        ),
        (
            changed(RTX_4090, free=3 * GB),
            VLLM,
            f"{NANO} needs 70% of one GPU's memory free; the RTX 4090 has 11%",
        ),
        (changed(RTX_4090, total=8 * GB, free=GB), VLLM, f"{NANO} needs 13.3 GB on one GPU"),
        (changed(RTX_4090, total=None), VLLM, f"{NANO} needs 13.3 GB on one GPU; that could not be read"),
        (changed(RTX_4090, {"gpu.driver_version": "570.1"}), VLLM, "driver: at least 580.65.06; found 570.1"),
        (SPARK, {"model": "deepseek-v4-flash"}, "needs a DGX Station GB300; this is not one."),
        (RTX_4090, {"model": "qwen3.6-35b-a3b-nvfp4"}, "needs a DGX Spark; this is not one."),
        (RTX_4090, {"model": "muse-glimmer-30b"}, f"{GENERIC}.muse-glimmer-30b-nvfp4-w4a4 needs compute"),
        (
            changed(SPARK, free=12 * GB),
            {"model": "qwen3.6:35b"},
            "needs 31.5 GB free on one GPU; the GB10 has 12.0",
        ),
        (
            changed(LAPTOP, {"memory.available_bytes": GB}),
            {},
            "ollama.cpu.qwen3-0-6b needs 2.1 GB of free system",
        ),
        (
            RTX_4090,
            {"context": 300_000},
            f"{NANO} needs a context of at most 262,144 tokens; 300,000 were asked",
        ),
    ],
)
def test_a_refusal_leads_with_the_nearest_miss(host, options, words):
    error = refusal(select, host, asking(**options))
    assert error.code == "no_preset_fits"
    assert words in error.message


def test_a_repair_is_offered_only_where_it_would_be_enough():
    error = refusal(select, without_docker(RTX_4090), asking(**VLLM))
    assert ("needs Docker; there is none. " in error.message, error.hint) == (True, "Install Docker.")
    error = refusal(select, without_docker(RTX_4090), asking(model="qwen3.6-27b"))
    assert "needs 48.0 GB" in error.message
    assert error.hint.startswith("--preset ollama.nvidia.qwen3-5-9b fits here")


def test_a_better_preset_missed_for_a_repair_alone_is_named():
    selection = select(without_docker(SPARK))
    missed = missed_preset(selection)
    assert (selection.preset.id, missed.preset) == ("ollama.nvidia.qwen3-6-35b", SPARK_DEFAULT)
    assert list(notices(selection)) == [
        f"The better preset {SPARK_DEFAULT} needs Docker; there is none. Install Docker."
    ]


@pytest.mark.parametrize("machine", [SPARK, RTX_4090, without_docker(RTX_4090), without_docker(LAPTOP)])
def test_nothing_is_said_where_nothing_better_was_in_reach(machine):
    assert list(notices(select(machine))) == []


def test_a_tier_lost_to_busy_memory_and_an_unused_gpu_are_disclosed():
    host = with_gpus(
        RTX_4090, card(0, 48, free=14, holders="blender (pid 7)"), card(1, 8, name="NVIDIA T1000")
    )
    assert list(notices(select(host))) == [
        "The better preset ollama.nvidia.qwen3-6-35b needs 31.5 GB free on one GPU; the L40S has 14.0 GB"
        " free. Its memory is held by blender (pid 7).",
        "One GPU serves. Unused: 1 (T1000).",
    ]


def test_the_next_smaller_tier_is_known_for_a_model_that_spills():
    assert smaller_preset(load_catalog(), select(RTX_4090)) == "ollama.nvidia.qwen3-5-4b"
    assert smaller_preset(load_catalog(), select(changed(LAPTOP, {"memory.available_bytes": 3 * GB}))) is None


def test_the_report_holds_all_that_the_choice_rested_on():
    source = report_of(SPARK, findings=(finding("warning"), finding("info")))
    report = to_json(select(node(source, age_seconds=2), asking("--seed", "7", port=9000, **VLLM)).report)

    assert (report["catalogSchemaVersion"], report["catalogDigest"]) == (1, load_catalog().digest)
    assert report["snapshot"]["apiVersion"] == SNAPSHOT_API_VERSION
    assert report["snapshot"]["sources"]["readinessReports"] == [
        {
            "nodeId": "a",
            "schemaVersion": source.schema_version,
            "reportDigest": digest(source.to_json()),
            "observedAt": source.provenance.observed_at,
            "sourceRevision": source.provenance.source_revision,
            "nemoclawVersion": source.provenance.nemoclaw_version,
        }
    ]
    entities = {(it["kind"], it["id"]): it for it in report["entities"]}
    assert entities["qualification", "host.platform.dgx_spark"]["state"] == "qualified"
    assert entities["qualification", "host.platform.dgx_station"]["state"] == "unqualified"
    assert {(it["ageSeconds"], it["fresh"]) for it in entities.values()} == {(2, True)}
    assert [it["severity"] for it in report["findings"]] == ["warning", "info"]
    assert report["selected"] == {
        "preset": SPARK_DEFAULT,
        "recipe": "vllm.qwen3-6-35b-a3b-nvfp4.spark-single.v1",
        "materializer": "vllm.single/v1",
        "lifecycle": "vllm.single/v1",
        "bindings": {},
        "overrides": {"extraArguments": ["--seed", "7"], "port": 9000},
    }
    assert report["rejectedConflicts"] == []


def test_a_refusal_reports_every_requirement_of_every_candidate():
    report = refusal(select, changed(RTX_4090, total=None), asking(**VLLM)).details["diagnostics"]
    presets = load_catalog().presets
    assert report.selected is None
    for candidate in report.candidates:
        assert (
            tuple(it.requirement for it in candidate.requirements)
            == presets[candidate.preset].spec.requirements.all
        )
    nano = next(it for it in report.candidates if it.preset == NANO)
    assert [(it.state, it.wanted) for it in nano.requirements if not it.passed] == [
        ("unknown", "13.3 GB on one GPU"),
        ("unknown", "70% of one GPU's memory free"),
    ]
