"""The allowlist: every fact, adapter and topology qualification that the catalog may name."""

from collections.abc import Iterator, Mapping
from importlib import import_module

from nemoclaw.serving.contracts import Adapter, Registry
from nemoclaw.serving.facts import FACTS
from nemoclaw.serving.topologies.cluster import TOPOLOGIES

# Named, not imported: a plan pays only for the materializer that makes it.
_ADAPTERS = {
    "llama-cpp.single/v1": "llama_cpp:ADAPTER",
    "ninfer.single/v1": "ninfer:ADAPTER",
    "ollama.single/v1": "ollama:ADAPTER",
    "vllm.single/v1": "vllm:ADAPTER",
    "vllm.dual-dgx-station/v1": "vllm_ray:DUAL_STATION",
    "vllm.dual-dgx-spark/v1": "vllm_nnodes:DUAL_SPARK",
    "vllm.eight-dgx-spark/v1": "vllm_nnodes:EIGHT_SPARKS",
}


class _Adapters(Mapping[str, Adapter]):
    def __getitem__(self, adapter_id: str) -> Adapter:
        module, _, name = _ADAPTERS[adapter_id].partition(":")
        adapter: Adapter = getattr(import_module(f"nemoclaw.serving.materializers.{module}"), name)
        return adapter

    def __iter__(self) -> Iterator[str]:
        return iter(_ADAPTERS)

    def __len__(self) -> int:
        return len(_ADAPTERS)


REGISTRY = Registry(facts=FACTS, adapters=_Adapters(), topologies=TOPOLOGIES)
