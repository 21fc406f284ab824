"""What vLLM's two ways across nodes share: the host's network, the rails, the roles and the order."""

from collections.abc import Callable, Iterator, Mapping

import msgspec
from msgspec.structs import replace

from nemoclaw.records import to_json
from nemoclaw.serving.contracts import Adapter, Order, Problem, Topology
from nemoclaw.serving.materializers import containers, vllm
from nemoclaw.serving.plan import API_KEY, Container, NodePlan, Plan
from nemoclaw.serving.snapshot import Node
from nemoclaw.serving.specs import Recipe
from nemoclaw.serving.topologies.cluster import Cluster, Member

# What the topology settles for each node; no recipe may set one.
RAIL_VARIABLES = ("VLLM_HOST_IP", "NCCL_IB_HCA", "NCCL_IB_GID_INDEX")
INTERFACE_VARIABLES = ("NCCL_SOCKET_IFNAME", "GLOO_SOCKET_IFNAME", "TP_SOCKET_IFNAME")


class Rank(msgspec.Struct, frozen=True):
    """One node's place in the cluster."""

    number: int
    node: Node
    cluster: Cluster

    @property
    def member(self) -> Member:
        return self.cluster.members[self.number]

    def environment(self, hca: str) -> dict[str, str]:
        """Left to themselves, vLLM, NCCL and Gloo may each choose another network, and wait there."""
        end = self.member.rails[0]
        rail = dict(zip(RAIL_VARIABLES, (end.address, hca, str(end.gid_index)), strict=True))
        return rail | dict.fromkeys(INTERFACE_VARIABLES, end.netdev)


def cluster_of(plan: Plan) -> Cluster:
    return msgspec.convert(plan.settings, Cluster)


def arguments(order: Order, launcher: Mapping[str, object]) -> list[str]:
    """On the host's network, vLLM would otherwise listen on every address."""
    ours = {"--host": "127.0.0.1", **launcher}
    return [*vllm.arguments(order, order.site.port), *(str(token) for pair in ours.items() for token in pair)]


def plan(order: Order, container: Callable[[Order, Rank], Container], meeting_port: int) -> Plan:
    """`meeting_port` is the head's, where the workers join."""
    cluster = msgspec.convert(order.bindings[str(order.recipe.spec.execution.topology_binding)], Cluster)
    workers = tuple(member.node for member in cluster.members[1:])

    def node_plan(number: int, node: Node) -> NodePlan:
        service = replace(container(order, Rank(number, node, cluster)), network="host")
        if number == 0:
            secrets = (vllm.KEY, *service.secrets)
            service = replace(
                service, secrets=secrets, port=order.site.port, host_ports=(meeting_port,), after=workers
            )
        components = vllm.components(order, node)
        return containers.node_plan(order, node, service, *components, role="worker" if number else "head")

    about = vllm.about(order)
    subnets = " and ".join(end.subnet for end in cluster.head.rails)
    notices = (
        f"The rails ({subnets}) carry unauthenticated, unencrypted traffic, and the ports on which the "
        "nodes meet are open on their other networks too: whoever reaches one can run code there. "
        "Keep the nodes behind a firewall.",
        "Docker does not restart a cluster: after a reboot, `nemoclaw start` qualifies and starts it.",
    )
    nodes = [node_plan(number, node) for number, node in enumerate(order.snapshot.nodes)]
    whole = containers.plan(order, nodes, replace(about, notices=(*about.notices, *notices)))
    return replace(whole, settings=to_json(cluster))


def adapter(
    id: str, topology: Topology, node_count: int, materialize: Callable[[Order], Plan], variables: set[str]
) -> Adapter:
    """`variables` are those that this materializer sets, beyond the ones that all do."""

    def check_recipe(recipe: Recipe) -> Iterator[Problem]:
        yield from vllm.check_shared(recipe)
        execution, serve = recipe.spec.execution, recipe.spec.serve
        if execution.node_count != node_count:
            yield Problem("spec.execution.nodeCount", f"is not that of {id}", f"give {node_count}")
        if (execution.tensor_parallel_size or 0) * (execution.pipeline_parallel_size or 0) != node_count:
            fix = f"pin tensorParallelSize and pipelineParallelSize, with a product of {node_count}"
            yield Problem("spec.execution", "does not use one GPU on each node", fix)
        for name in sorted(serve.environment.keys() & {*RAIL_VARIABLES, *INTERFACE_VARIABLES, *variables}):
            yield Problem(f"spec.serve.environment.{name}", "is the materializer's to set", "remove it")

    return Adapter(
        id=id,
        backend="vllm",
        default_port=vllm.PORT,
        materialize=materialize,
        check_recipe=check_recipe,
        topology=topology.id,
        secret_handles=topology.secret_handles | {API_KEY},
        proceeds_unattended=True,
    )
