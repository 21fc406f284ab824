"""The four kinds of binding, and the topology artifacts that one of them reads."""

import msgspec
import pytest
from msgspec.structs import replace

from nemoclaw.records import to_json
from nemoclaw.serving.contracts import Topology
from nemoclaw.serving.intent import Intent
from nemoclaw.serving.registry import REGISTRY
from nemoclaw.serving.snapshot import build_snapshot, subject_digest
from nemoclaw.serving.survey import Fabric, TopologyArtifact, output_digest
from tests.serving.support import (
    GPU,
    RTX_4090,
    SPARK,
    catalog_of,
    changed,
    fact,
    node,
    plan_for,
    preset,
    recipe,
    refusal,
    select,
    survey,
    verdict,
)


class Output(msgspec.Struct):
    rails: list[str]


CONTRACT = Topology(
    id="pair",
    schema_version=1,
    output_schema="pair/v1",
    output_type=Output,
    secret_handles=frozenset({"ssh"}),
)
WITH_PAIR = replace(REGISTRY, topologies={"pair": CONTRACT})
PAIRED = {"topologyQualification": {"id": "pair", "schemaVersion": 1, "status": "qualified"}}
RAILS = {"valueFromTopologyQualification": {"id": "pair", "schemaVersion": 1, "output": "rails"}}
CATALOG = catalog_of(
    preset("dual", PAIRED, bindings={"rails": RAILS}),
    serving=recipe(bindings={"rails": {"type": "topologyQualificationOutput", "qualificationId": "pair"}}),
)
NODES = (node(SPARK, "a", host_key="key-a"), node(SPARK, "b", host_key="key-b"))


def artifact(output=None, **fields):
    output = output or {"rails": ["10.77.0.1", "10.77.0.2"]}
    subject = subject_digest(build_snapshot(survey(*NODES), Intent()).nodes)
    qualified = TopologyArtifact(
        id="pair",
        schema_version=1,
        status="qualified",
        subject=("a", "b"),
        subject_digest=subject,
        output_digest=output_digest(subject, output),
        output=output,
        secret_handles=("ssh",),
        fabric=Fabric(200_000, 9000),
    )
    return replace(qualified, **fields)


def select_pair(*artifacts, nodes=NODES):
    return select(survey(*nodes, topologies=artifacts), catalog=CATALOG, registry=WITH_PAIR)


def bound(value_type, bindings, **declared):
    arguments = [{"name": "--gpu-memory-utilization", "value": 0.5}, {"name": "--x", "valueFromBinding": "x"}]
    serving = recipe(bindings={"x": {"type": value_type} | declared}, serve={"arguments": arguments})
    return catalog_of(preset("only", bindings=bindings), serving=serving)


@pytest.mark.parametrize(
    ("value_type", "value", "tokens"),
    [
        ("string", "two words; $HOME", ("--x", "two words; $HOME")),
        ("integer", 0, ("--x", "0")),
        ("number", 0.25, ("--x", "0.25")),
        ("boolean", True, ("--x",)),
        ("boolean", False, ()),
        ("integer", {"valueFromFact": f"{GPU}.minComputeCapability"}, ("--x", "89")),
    ],
)
def test_literals_and_facts_reach_the_arguments_unexpanded(value_type, value, tokens):
    command = plan_for(RTX_4090, catalog=bound(value_type, {"x": value})).head.services[0].command
    assert command[command.index("0.5") + 1 :] == tokens


def test_a_binding_left_out_takes_the_recipes_default():
    assert select(RTX_4090, catalog=bound("integer", {}, default=7)).bindings == {"x": 7}


def test_an_unknown_fact_is_never_bound():
    catalog = bound("integer", {"x": {"valueFromFact": f"{GPU}.minComputeCapability"}}, default=7)
    error = refusal(select, changed(RTX_4090, compute_capability=None), catalog=catalog)
    assert error.code == "binding_unresolved"


def test_a_topologys_output_is_for_the_materializer_alone():
    given = artifact()
    selection = select_pair(given)
    assert selection.bindings == {"rails": ["10.77.0.1", "10.77.0.2"]}
    report = to_json(selection.report)
    assert "10.77" not in str(report)
    assert report["selected"]["bindings"] == {"rails": RAILS}
    assert report["snapshot"]["topologyQualifications"] == [
        {
            "id": "pair",
            "schemaVersion": 1,
            "status": "qualified",
            "subject": ["a", "b"],
            "subjectDigest": given.subject_digest,
            "outputDigest": given.output_digest,
        }
    ]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (artifact(id="invented"), "is not known"),
        (artifact(schema_version=2), "schema version 2"),
        (artifact(subject=("a", "z")), "not in this cluster"),
        (artifact(subject=()), "not in this cluster"),
        (artifact(subject=("b", "a")), "other physical machines"),
        (replace(artifact(), output={"rails": []}), "does not match its digest"),
        (artifact(output={"rails": 2}), "does not follow pair/v1"),
        (artifact(secret_handles=("api-key",)), "secret handle"),
    ],
)
def test_an_artifact_must_keep_its_contract(given, words):
    error = refusal(select_pair, given)
    assert error.code == "topology_invalid"
    assert words in error.message


def test_an_artifact_does_not_outlive_the_machines_that_it_was_made_for():
    exchanged = (NODES[0], node(SPARK, "b", host_key="another"))
    assert "other physical machines" in refusal(select_pair, artifact(), nodes=exchanged).message


def test_two_artifacts_of_one_id_are_not_chosen_between():
    assert refusal(select_pair, artifact(status="unqualified"), artifact()).code == "snapshot_invalid"


@pytest.mark.parametrize(
    ("artifacts", "nodes", "words"),
    [
        ((), NODES[:1], "no peer was named"),
        ((artifact(status="unknown"),), NODES, "unknown"),
        ((artifact(status="unqualified", problems=("rail 1 is down",)),), NODES, "rail 1 is down"),
        ((artifact(),), (*NODES, node(SPARK, "c")), "it does not cover c"),
    ],
)
def test_the_wrong_topology_fails_its_preset(artifacts, nodes, words):
    error = refusal(select_pair, *artifacts, nodes=nodes)
    assert error.message == f"dual needs nodes that qualify as pair; {words}."


@pytest.mark.parametrize(
    ("nodes", "artifacts", "state"),
    [(NODES, (artifact(),), "present"), (NODES, (), "unknown"), (NODES[:1], (), "absent")],
)
def test_fabric_facts_come_only_from_an_artifact(nodes, artifacts, state):
    requirement = fact("cluster.fabric.mtu", "atLeast", 9000)
    found = verdict(requirement, survey(*nodes, topologies=artifacts), registry=WITH_PAIR)
    assert (found.found.state, found.passed) == (state, state == "present")
