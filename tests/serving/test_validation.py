"""The check of a whole plan, against materializers that misbehave."""

import pytest
from msgspec.structs import replace

from nemoclaw.serving.materialize import materialize
from nemoclaw.serving.plan import Mount, SecretUse
from nemoclaw.serving.registry import REGISTRY
from nemoclaw.serving.validation import validate_plan
from tests.serving.support import SPARK, catalog_of, plan_for, preset, refusal, select, site_for, survey

CATALOG = catalog_of(preset("only"))
PLAN = plan_for(SPARK, catalog=CATALOG)
(SERVICE,) = PLAN.head.services


def with_head(**fields):
    return replace(PLAN, nodes=(replace(PLAN.head, **fields),))


def with_service(**fields):
    return with_head(services=(replace(SERVICE, **fields),))


@pytest.mark.parametrize(
    ("plan", "words"),
    [
        (replace(PLAN, lifecycle="vllm.single/v2"), "another adapter"),
        (replace(PLAN, schema_version=2), "another adapter or schema"),
        (replace(PLAN, nodes=PLAN.nodes * 2), "each node once"),
        (replace(PLAN, endpoint=replace(PLAN.endpoint, url=PLAN.engine_url)), "/v1"),
        (with_head(role="worker"), "only head"),
        (with_head(gpu="GPU-9"), "not chosen"),
        (with_head(artifacts=()), "does not fetch"),
        (with_head(services=(SERVICE, SERVICE)), "share a port"),
        (with_service(host_ports=(SERVICE.port,)), "share a port"),
        (with_service(image="vllm/vllm-openai:latest"), "not pinned"),
        (with_service(gpus=("all",)), "a GPU other than"),
        (with_service(secrets=(SecretUse("hub-token", "HF_TOKEN"),)), "does not declare"),
        (with_service(environment={"HF_TOKEN": "x"}), "secret in its environment"),
        (with_service(network="host"), "host's network"),
        (with_service(devices=("/dev/infiniband",)), "host devices"),
        (with_service(mounts=(Mount("/cache/hub/blobs", "/x", writable=True),)), "model cache"),
        (with_service(mounts=(Mount("/cache", "/x", writable=True),)), "model cache"),
    ],
)
def test_a_faulty_plan_never_leaves_the_resolver(plan, words):
    selection = select(SPARK, catalog=CATALOG)
    faulty = replace(selection, adapter=replace(selection.adapter, materialize=lambda order: plan))
    error = refusal(materialize, faulty, site_for(selection))
    assert error.code == "plan_invalid"
    assert words in error.message


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"secrets": SERVICE.secrets}, "API key"),
        ({"port": 8000}, "API key or port"),
        ({"restart": True}, "restarted"),
    ],
)
def test_in_a_cluster_only_the_head_serves_and_nothing_restarts_alone(fields, words):
    selection = select(survey(SPARK, SPARK), catalog=CATALOG)
    adapter, snapshot = replace(selection.adapter, topology="pair"), selection.matcher.snapshot
    head = replace(SERVICE, network="host", devices=("/dev/infiniband",), restart=False)
    worker = replace(head, secrets=(), port=None)

    def cluster(service):
        second = replace(PLAN.head, node="b", role="worker", services=(service,))
        return replace(PLAN, nodes=(replace(PLAN.head, services=(head,)), second))

    validate_plan(cluster(worker), adapter, snapshot)
    assert words in refusal(validate_plan, cluster(replace(worker, **fields)), adapter, snapshot).message


def test_every_adapter_has_a_versioned_id_and_each_backend_its_own_port():
    for name, adapter in REGISTRY.adapters.items():
        assert name == adapter.id
        assert name.startswith(f"{adapter.backend}.")
        assert name.rpartition("/v")[2].isdigit()
        assert adapter.topology in {None, *REGISTRY.topologies}
    single = [it for it in REGISTRY.adapters.values() if not it.topology]
    assert len({it.default_port for it in single}) == len(single)
