"""The check of a whole plan, whichever materializer made it, before anything is fetched or started."""

from collections.abc import Iterator

from nemoclaw.errors import Refused
from nemoclaw.serving.contracts import Adapter
from nemoclaw.serving.plan import API_KEY, Container, Image, NodePlan, Plan, Weights
from nemoclaw.serving.snapshot import Snapshot

_SECRET_VARIABLES = {"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "VLLM_API_KEY", "LLAMA_API_KEY"}


def validate_plan(plan: Plan, adapter: Adapter, snapshot: Snapshot) -> None:
    if faults := list(_faults(plan, adapter, snapshot)):
        raise Refused(
            "plan_invalid",
            f"The plan that {adapter.id} made is not valid: {'; '.join(faults)}.",
            "This is a fault in nemoclaw; please report it, and choose another preset meanwhile.",
        )


def _faults(plan: Plan, adapter: Adapter, snapshot: Snapshot) -> Iterator[str]:
    if (plan.lifecycle, plan.schema_version) != (adapter.id, adapter.plan_schema):
        yield "it names another adapter or schema"
    if [node.node for node in plan.nodes] != [node.id for node in snapshot.nodes]:
        yield "it does not cover each node once, the controller first"
        return
    if [node.role for node in plan.nodes] != ["head", *["worker"] * (len(plan.nodes) - 1)]:
        yield "the controller is not its only head"
    if not plan.endpoint.url.endswith("/v1"):
        yield "its endpoint does not end in /v1"
    for node, surveyed in zip(plan.nodes, snapshot.nodes, strict=True):
        containers = [service for service in node.services if isinstance(service, Container)]
        ports = [service.port for service in node.services if service.port]
        ports += [port for container in containers for port in container.host_ports]
        if len(ports) != len(set(ports)):
            yield f"two services on {node.node} share a port"
        if node.gpu and node.gpu != surveyed.of_gpu("uuid").value:
            yield f"{node.node} uses a GPU that was not chosen"
        for container in containers:
            yield from (f"{container.name} {fault}" for fault in _container_faults(container, node, adapter))


def _container_faults(container: Container, node: NodePlan, adapter: Adapter) -> Iterator[str]:
    handles = {secret.handle for secret in container.secrets}
    clustered = adapter.topology is not None
    images = {artifact.ref for artifact in node.artifacts if isinstance(artifact, Image)}
    caches = [f"{artifact.cache}/" for artifact in node.artifacts if isinstance(artifact, Weights)]
    writable = [f"{mount.source.rstrip('/')}/" for mount in container.mounts if mount.writable]
    rules = {
        "runs an image that is not pinned by digest": "@sha256:" not in container.image,
        "runs an image that the plan does not fetch": container.image not in images,
        "uses a GPU other than its node's": not set(container.gpus) <= {node.gpu},
        "takes a secret that its adapter does not declare": not handles <= adapter.secret_handles,
        "is a worker with the API key or port": node.role == "worker"
        and (API_KEY in handles or container.port),
        "uses the host's network outside a cluster": container.network == "host" and not clustered,
        "takes host devices outside a cluster": container.devices and not clustered,
        "would be restarted without qualifying its cluster": container.restart and clustered,
        "has a secret in its environment": _SECRET_VARIABLES & container.environment.keys(),
        "can write to the model cache": any(
            cache.startswith(folder) or folder.startswith(cache) for cache in caches for folder in writable
        ),
    }
    return (fault for fault, broken in rules.items() if broken)
