"""The operator's extra arguments, in every spelling that vLLM's parser takes."""

import pytest

from nemoclaw.serving.extra_arguments import VARIABLE
from tests.serving.support import (
    RTX_4090,
    SPARK,
    asking,
    catalog_of,
    everything_in,
    plan_for,
    preset,
    recipe,
    refusal,
    select,
)

ARGUMENTS = [
    {"name": "--gpu-memory-utilization", "value": 0.5},
    {"name": "--max-num-seqs", "value": 4},
    {"name": "--enable-prefix-caching"},
    {"name": "--quantization", "value": "fp8"},
    {"name": "--speculative-config", "value": '{"method":"mtp"}'},
    {"name": "--attention_config.backend", "value": "flashinfer"},
    {"name": "--no-disable-hybrid-kv-cache-manager"},
    {"name": "--tokenizer-mode", "value": "auto"},
    {"name": "--optimization-level", "value": 2},
]
CATALOG = catalog_of(
    preset("only"), serving=recipe(serve={"arguments": ARGUMENTS, "extraArgumentsAllowed": True})
)
CANARY = "canary-7f3a9"


def plan_with(*extra):
    return plan_for(RTX_4090, asking(*extra), CATALOG)


@pytest.mark.parametrize(
    ("typed", "field"),
    [
        ("--gpu-mem=0.9", "arguments[0]"),
        ("--device-memory-utilization 0.9", "arguments[0]"),
        ("--max-num-seqs 4", "arguments[1]"),
        ("--max_num_seqs=2", "arguments[1]"),
        ("--seed 1 --max-num-s 2", "arguments[1]"),
        ("--no-enable-prefix-caching", "arguments[2]"),
        ("--disable-prefix-caching", "arguments[2]"),
        ("--no_enable_prefix", "arguments[2]"),
        ("-q awq", "arguments[3]"),
        ("-qawq", "arguments[3]"),
        ("--speculative-config.model=x", "arguments[4]"),
        ("-sc.model x", "arguments[4]"),
        ("-s {}", "arguments[4]"),
        ("--attention-config {}", "arguments[5]"),
        ("-ac.other+ a,b", "arguments[5]"),
        ("--disable-hybrid-kv-cache-manager", "arguments[6]"),
        ("-O3", "arguments[8]"),
        ("--model other/model", "spec.model.id"),
        ("--rev=main", "spec.model.revision"),
        ("--served_model_name x", "spec.model.servedName"),
        ("--max-model-len 1k", "spec.model.contextTokens"),
        ("--tensor_par=2", "tensorParallelSize"),
        ("-tp=2", "tensorParallelSize"),
        ("-pp 2", "pipelineParallelSize"),
        ("-n2", "nodeCount"),
        ("-dp 2", "materializerRef"),
        ("--port 9000", "materializerRef"),
        ("--host=0.0.0.0", "materializerRef"),
        ("--config more.yaml", "materializerRef"),
    ],
)
def test_a_singleton_cannot_be_given_again(typed, field):
    error = refusal(plan_with, *typed.split())
    assert error.code == "conflicting_intent"
    for named in (error.message, " ".join(error.details["rejectedConflicts"])):
        assert field in named
        assert VARIABLE in named


@pytest.mark.parametrize(
    "extra",
    [
        ("--seed", "-1"),
        ("--enforce-eager", "--max-num-batched-tokens=512"),
        ("--tokenizer", "acme/other"),
        ("--quantization-config", '{"a": 1}'),
        ("--model-impl", "transformers"),
        ("--config-format", "hf"),
        ("-cc.mode=2",),
        ("--cudagraph-capture-sizes", "1", "2", "4"),
        ("--chat-template", "{{ messages }}; $(reboot)"),
    ],
)
def test_other_arguments_come_last_as_they_were_given_and_are_disclosed(extra):
    plan = plan_with(*extra)
    assert plan.head.services[0].command[-len(extra) :] == extra
    assert any(VARIABLE in notice and extra[0] in notice for notice in plan.about.notices)
    assert plan.digest != plan_with().digest


@pytest.mark.parametrize(
    "extra",
    [
        ("--hf-token", CANARY),
        (f"--hf_tok={CANARY}",),
        ("--max-num-seqs", "2", "--api-key", CANARY),
        (f"--api-key {CANARY}",),
        ("--hf-overrides", f'{{"{CANARY}": "hf_{"x" * 34}"}}'),
    ],
)
def test_a_secret_is_refused_before_any_report_could_repeat_it(extra):
    error = refusal(select, RTX_4090, asking(*extra), CATALOG)
    assert error.code == "conflicting_intent"
    assert CANARY not in everything_in(error)


@pytest.mark.parametrize(
    ("extra", "position"),
    [
        ((CANARY,), 1),
        (("--seed", "1", CANARY), 3),
        (("--seed=1", CANARY), 2),
        (("--enforce-eager", CANARY), 2),
        ((f"--seed {CANARY}",), 1),
        (("--seed", "--"), 2),
    ],
)
def test_a_stray_word_is_refused_by_its_position(extra, position):
    error = refusal(plan_with, *extra)
    assert (error.code, error.message[:6]) == ("invalid_input", f"Item {position}")
    assert CANARY not in everything_in(error)


@pytest.mark.parametrize(
    "options", [{"model": "muse-glimmer-30b"}, {"backend": "llama-cpp"}, {"backend": "ollama"}]
)
def test_a_fixed_recipe_takes_none(options):
    error = refusal(plan_for, SPARK, asking("--seed", "1", **options))
    assert error.details["rejectedConflicts"] == ["spec.serve.extraArgumentsAllowed", VARIABLE]


@pytest.mark.parametrize(
    ("flag", "disclosed"),
    [("--trust-remote-code", True), ("--trust_rem", True), ("--no-trust-remote-code", False)],
)
def test_remote_code_is_disclosed_however_it_is_spelled(flag, disclosed):
    assert any(it.startswith("--trust-remote-code:") for it in plan_with(flag).about.notices) is disclosed
