"""The allowlist: every fact, adapter and topology qualification that the catalog may name."""

from nemoclaw.serving.contracts import Registry
from nemoclaw.serving.facts import FACTS
from nemoclaw.serving.materializers import llama_cpp, ollama, vllm

_ADAPTERS = (llama_cpp.ADAPTER, ollama.ADAPTER, vllm.ADAPTER)

REGISTRY = Registry(facts=FACTS, adapters={adapter.id: adapter for adapter in _ADAPTERS}, topologies={})
