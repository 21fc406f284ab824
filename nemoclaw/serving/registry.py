"""The allowlist: every fact, adapter and topology qualification that the catalog may name."""

from nemoclaw.serving.contracts import Registry
from nemoclaw.serving.facts import FACTS
from nemoclaw.serving.materializers import llama_cpp, ninfer, ollama, vllm, vllm_nnodes, vllm_ray
from nemoclaw.serving.topologies.cluster import TOPOLOGIES

_ADAPTERS = (
    llama_cpp.ADAPTER,
    ninfer.ADAPTER,
    ollama.ADAPTER,
    vllm.ADAPTER,
    vllm_ray.DUAL_STATION,
    vllm_nnodes.DUAL_SPARK,
    vllm_nnodes.EIGHT_SPARKS,
)

REGISTRY = Registry(
    facts=FACTS, adapters={adapter.id: adapter for adapter in _ADAPTERS}, topologies=TOPOLOGIES
)
