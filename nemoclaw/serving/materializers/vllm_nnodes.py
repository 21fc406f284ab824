"""Materializes DGX Spark clusters on vLLM's own --nnodes mode: the same command on every node."""

from msgspec.structs import replace

from nemoclaw.serving.contracts import Order
from nemoclaw.serving.materializers import vllm, vllm_cluster
from nemoclaw.serving.materializers.vllm_cluster import Rank
from nemoclaw.serving.plan import Container, Plan
from nemoclaw.serving.topologies.cluster import DIRECT_PAIR, SWITCHED_EIGHT

_MASTER_PORT = 25000
_VARIABLES = ("MASTER_ADDR", "MASTER_PORT", "NODE_RANK", "HEADLESS")


def materialize(order: Order) -> Plan:
    return vllm_cluster.plan(order, _container, _MASTER_PORT)


def _container(order: Order, rank: Rank) -> Container:
    master = rank.cluster.head.address
    launcher = {
        "--distributed-executor-backend": "mp",
        "--nnodes": len(rank.cluster.members),
        "--node-rank": rank.number,
        "--master-addr": master,
        "--master-port": _MASTER_PORT,
    }
    headless = ["--headless"] if rank.number else []
    base = vllm.container(order, rank.node, [*vllm_cluster.arguments(order, launcher), *headless])
    values = (master, str(_MASTER_PORT), str(rank.number), "1" if headless else "")
    return replace(
        base,
        environment=base.environment
        | rank.environment(hca=f"{rank.member.rails[0].rdma_device}:1")
        | dict(zip(_VARIABLES, values, strict=True)),
        devices=("/dev/infiniband",),
        # Kernels are compiled in /tmp and loaded from there.
        tmpfs={path: options.replace("noexec", "exec") for path, options in base.tmpfs.items()},
    )


DUAL_SPARK = vllm_cluster.adapter("vllm.dual-dgx-spark/v1", DIRECT_PAIR, 2, materialize, {*_VARIABLES})
EIGHT_SPARKS = vllm_cluster.adapter("vllm.eight-dgx-spark/v1", SWITCHED_EIGHT, 8, materialize, {*_VARIABLES})
