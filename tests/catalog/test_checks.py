"""What a schema cannot state: references, types, bindings, secrets and what a recipe implies."""

import pytest

from nemoclaw.catalog.compiler import compile_catalog
from nemoclaw.records import to_json
from tests.catalog.folders import (
    FREE_MEMORY,
    PRESET_FILE,
    RECIPE_FILE,
    REGISTRY,
    REMOVED,
    entity,
    fact,
    faults,
    folder,
)

ARCHITECTURE = "cluster.nodeGroups.software.architecture"
VENDOR = "cluster.nodeGroups.accelerators.vendor"
DRIVER = ("observation", "host.gpu.driver_version")
DOCKER = ("capability", "host.docker.available")
SPARK = ("qualification", "host.platform.dgx_spark")
SEQS = {"name": "--max-num-seqs", "valueFromBinding": "seqs"}
QUALIFIED = {"topologyQualification": {"id": "demo.pair", "schemaVersion": 1, "status": "qualified"}}
OUTPUT = "spec.plan.bindings.pair.valueFromTopologyQualification"
PAIR_RECIPE = {
    "spec.execution": {
        "materializerRef": "demo.pair/v1",
        "lifecycleRef": "demo.pair/v1",
        "topologyBinding": "pair",
        "nodeCount": 2,
    },
    "spec.bindings.pair": {
        "type": "topologyQualificationOutput",
        "qualificationId": "demo.pair",
        "schemaVersion": 1,
        "outputSchema": "pair/v1",
    },
}
PAIR_PRESET = {
    "spec.requirements.all": [QUALIFIED],
    OUTPUT: {"id": "demo.pair", "schemaVersion": 1, "output": "rails"},
}


def arguments(*more):
    return {"spec.serve.arguments": [SEQS, *more]}


def adapter(name):
    return {"spec.execution.materializerRef": name, "spec.execution.lifecycleRef": name}


def requirements_of(root):
    return to_json(compile_catalog(root, REGISTRY).presets["demo.model"].spec.requirements.all)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (arguments({"name": "--max_num_seqs", "value": 1}), "arguments[1].name repeats or contradicts"),
        (arguments({"name": "--x"}, {"name": "--no-x"}), "arguments[2].name repeats or contradicts --x"),
        (arguments({"name": "--x", "value": 1, "valueFromBinding": "seqs"}), "[1] has both value and"),
        (arguments({"name": "--x", "valueFromBinding": "seq"}), "unknown binding 'seq'; write seqs"),
        (arguments({"name": "--api-key", "value": "x"}), "arguments[1] looks like a secret"),
        (arguments({"name": "--x", "value": "https://me:pw@example.test"}), "[1] looks like a secret"),
        (arguments({"name": "--x", "value": "$(id)"}), "arguments[1] looks like a template"),
        ({"spec.serve.environment.HF_TOKEN": "x"}, "environment.HF_TOKEN looks like a secret"),
        ({"spec.serve.environment.X": "hf_" + "a" * 30}, "environment.X looks like a secret"),
        ({"spec.serve.environment.X": "${HOME}/x"}, "environment.X looks like a template"),
        ({"spec.readiness.expectedModel": "other"}, "expectedModel is other, but spec.model.servedName"),
        ({"spec.execution.lifecycleRef": "demo.pair/v1"}, "lifecycleRef cannot apply the plans of demo.one"),
        (adapter("demo.one/v2"), "unknown adapter 'demo.one/v2'; write demo.one/v1"),
        (adapter("ollama.single/v1"), "spec.backend is demo, but ollama.single/v1 serves ollama"),
        (adapter("demo.pair/v1"), "topologyBinding is not a binding of demo.pair"),
        ({"spec.execution.nodeCount": 2}, "demo.one/v1 serves one host"),
        ({"spec.runtime.image": REMOVED}, "spec.runtime.image is missing; pin one"),
        ({"spec.bindings.seqs.default": "4"}, "seqs.default is '4'; give a value of type integer"),
        ({"spec.bindings.seqs.schemaVersion": 1}, "seqs names a topology, but its type is integer"),
        ({"spec.bindings.spare": {"type": "integer", "default": 1}}, "spare is read by no argument"),
        ({"spec.bindings.eager": {"type": "integer", "default": 1}}, "demo.one/v1 needs type boolean"),
    ],
)
def test_a_faulty_recipe_is_refused(tmp_path, changes, words):
    [fault] = faults(folder(tmp_path, recipe=changes))
    assert fault.startswith(f"{RECIPE_FILE}: spec")
    assert words in fault
    assert "hf_aaa" not in fault


@pytest.mark.parametrize("name", ["--max-num-batched-tokens", "--tokenizer-mode", "--eos-token"])
def test_words_about_model_tokens_are_not_secrets(tmp_path, name):
    catalog = compile_catalog(folder(tmp_path, arguments({"name": name, "value": '{"a":{"b":1}}'})), REGISTRY)
    assert catalog.recipes["demo.model.v1"].spec.serve.arguments[1].name == name


@pytest.mark.parametrize(
    ("requirement", "words"),
    [
        ({}, "has no single subject"),
        (fact("cluster.homogeneous") | QUALIFIED, "has no single subject"),
        (entity(*DOCKER) | {"state": "present"}, "has a state, operator or value beside its subject"),
        (fact("cluster.nodecount"), "unknown fact 'cluster.nodecount'; write cluster.nodeCount"),
        (fact(FREE_MEMORY, state=None), ".state is missing"),
        (fact(FREE_MEMORY, state="unknown"), ".state is 'unknown'; give one of absent, present"),
        (fact(FREE_MEMORY, "matches", ".*"), ".operator is 'matches'"),
        (fact(FREE_MEMORY, "atLeast"), "has one of operator and value"),
        (fact(FREE_MEMORY, "atLeast", 1, "absent"), ".operator has no value to compare"),
        (fact(FREE_MEMORY, "allEqual", 1), ".operator does not apply to a single bytes value"),
        (fact(VENDOR, "equals", "nvidia"), "does not apply to a collection of strings; use allEqual"),
        (fact("cluster.homogeneous", "atLeast", True), "does not apply to a single boolean value"),
        (fact(FREE_MEMORY, "atLeast", "8 GB"), ".value is '8 GB'; give a value of type integer"),
        (fact(FREE_MEMORY, "atLeast", True), ".value is True; give a value of type integer"),
        (fact(FREE_MEMORY, "atLeast", [1]), ".value does not suit atLeast; give a single value"),
        (fact(FREE_MEMORY, "oneOf", []), ".value does not suit oneOf; give a list"),
        (fact(FREE_MEMORY, "between", [1]), ".value is not a range"),
        (fact(FREE_MEMORY, "between", [2, 1]), ".value is not a range"),
        (entity(*DRIVER, state="present", operator="between", value=["580.10", "580.9"]), "is not a range"),
        (entity(*DRIVER, state="present", operator="atLeast", value=580.65), "give a value of type string"),
        (entity(*DRIVER, state="present", operator="atLeast", value="new"), ".value is not a version"),
        (entity(*DOCKER, state="present", operator="equals", value=True), "has no value to compare"),
        (entity(*DOCKER, status="qualified"), ".status is for qualifications"),
        (entity(*SPARK, state="present"), "is about a qualification; give a status"),
        (entity(*SPARK, status="unknown"), ".status is 'unknown'"),
        (entity(*DOCKER, state="present", scope="nodeGroup"), ".nodeGroup does not go with scope nodeGroup"),
        (entity(*DOCKER, state="present", nodeGroup="head"), ".nodeGroup does not go with scope everyNode"),
        (entity("observation", DOCKER[1], state="present"), ".kind is not that of host.docker.available"),
        (entity("capability", "host.docker.availble", state="present"), "write host.docker.available"),
        (entity("finding", "host.docker.missing", state="present"), ".kind is 'finding'"),
        (entity("observation", "host.user.home", state="present"), ".id is for diagnosis only"),
        (entity("observation", "host.memory.available_bytes", state="present"), "own memory against it"),
        ({"topologyQualification": QUALIFIED["topologyQualification"] | {"id": "x"}}, "unknown topology 'x'"),
        (
            {"topologyQualification": QUALIFIED["topologyQualification"] | {"schemaVersion": 2}},
            "is 2; give 1",
        ),
        (fact("cluster.nodeCount", "between", [1, 2]), "the recipe's spec.execution.nodeCount"),
        (fact("workload.contextTokens", "atMost", 4097), "the recipe's spec.model.contextTokens"),
        (fact("agent.toolCalls", "equals", True), "the recipe's spec.model.toolCalls"),
        (fact(ARCHITECTURE, "allEqual", "arm64"), "the recipe's spec.runtime.architecture"),
        (
            entity("observation", "host.os.architecture", state="present", operator="equals", value="arm64"),
            "the recipe's spec.runtime.architecture",
        ),
    ],
)
def test_a_faulty_requirement_is_refused(tmp_path, requirement, words):
    [fault] = faults(folder(tmp_path, preset={"spec.requirements.all": [requirement]}))
    assert fault.startswith(f"{PRESET_FILE}: spec.requirements.all[0]")
    assert words in fault


def seqs(value):
    return {"spec.plan.bindings.seqs": value}


@pytest.mark.parametrize(
    ("recipe", "preset", "words"),
    [
        ({}, {"spec.plan.recipeRef": "demo.model.v2"}, "unknown recipe 'demo.model.v2'; write demo.model.v1"),
        ({}, {"spec.plan.backend": "vllm"}, "spec.plan.backend is not that of demo.model.v1; give demo"),
        ({"spec.model.id": REMOVED}, {"spec.selection": "automatic"}, "demo.model.v1 has no model"),
        ({"spec.bindings.seqs.default": REMOVED}, {}, "bindings.seqs is missing"),
        ({}, {"spec.plan.bindings.image": "x"}, "unknown binding 'image'"),
        ({}, seqs(True), "seqs is True; give a value of type integer"),
        ({}, seqs({}), "seqs has no single source"),
        ({}, seqs({"valueFromEnv": "HOME"}), "seqs.valueFromEnv is not a known field"),
        ({}, seqs({"valueFromFact": "env.HOME"}), "unknown fact 'env.HOME'"),
        ({}, seqs({"valueFromFact": "agent.toolCalls"}), "is not a single integer"),
        ({}, seqs({"valueFromFact": "cluster.nodeGroups.accelerators.countPerNode"}), "is not a single"),
        ({}, seqs({"valueFromFact": FREE_MEMORY}), "would change the plan from run to run"),
        ({}, seqs({"valueFromTopologyQualification": PAIR_PRESET[OUTPUT]}), "not what the recipe declares"),
        (PAIR_RECIPE, PAIR_PRESET | {"spec.requirements.all": []}, "require the topologyQualification"),
        (PAIR_RECIPE, PAIR_PRESET | {f"{OUTPUT}.output": "keys"}, "unknown output 'keys'"),
        (
            PAIR_RECIPE,
            {"spec.plan.bindings.pair": "mine"},
            "give a value of type topologyQualificationOutput",
        ),
        (PAIR_RECIPE | {"spec.bindings.pair.outputSchema": "x"}, PAIR_PRESET, "outputSchema pair/v1"),
        (PAIR_RECIPE | {"spec.bindings.pair.qualificationId": "x"}, PAIR_PRESET, "unknown topology 'x'"),
        (
            PAIR_RECIPE | arguments({"name": "--x", "valueFromBinding": "pair"}),
            PAIR_PRESET,
            "topology output",
        ),
        (
            PAIR_RECIPE,
            PAIR_PRESET
            | {"spec.requirements.all": [QUALIFIED, entity(*DOCKER, state="present", scope="controller")]},
            "scope leaves the other nodes unchecked",
        ),
    ],
)
def test_a_preset_must_agree_with_its_recipe(tmp_path, recipe, preset, words):
    assert any(words in fault for fault in faults(folder(tmp_path, recipe, preset)))


def test_a_recipe_implies_requirements(tmp_path):
    assert requirements_of(folder(tmp_path, PAIR_RECIPE, PAIR_PRESET)) == [
        QUALIFIED,
        fact("cluster.nodeCount", "between", [2, 2]),
        fact("workload.contextTokens", "atMost", 4096),
        fact("agent.toolCalls", "equals", False),
        fact(ARCHITECTURE, "allEqual", "amd64"),
    ]


def test_a_fact_that_is_stated_or_bound_is_not_implied(tmp_path):
    stated = [fact("cluster.nodeCount", "equals", 1), fact(ARCHITECTURE, "allEqual", "amd64")]
    preset = {"spec.requirements.all": stated} | seqs({"valueFromFact": "workload.contextTokens"})
    assert requirements_of(folder(tmp_path, {"spec.model.toolCalls": True}, preset)) == stated
