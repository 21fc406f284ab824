"""Maps the adapter ids of `serving` to the code that applies their plans."""

from importlib import import_module

from nemoclaw.errors import Refused
from nemoclaw.installer.adapters.adapter import LifecycleAdapter
from nemoclaw.installer.steps.step import Context

# Named, not imported: a command pays only for the engine that it works with.
ADAPTERS = {
    "llama-cpp.single/v1": "llama_cpp:LlamaCpp",
    "vllm.single/v1": "vllm:Vllm",
    "vllm.dual-dgx-station/v1": "vllm_cluster:StationPair",
    "vllm.dual-dgx-spark/v1": "vllm_cluster:Ranks",
    "vllm.eight-dgx-spark/v1": "vllm_cluster:Ranks",
    "ninfer.single/v1": "ninfer.lifecycle:Ninfer",
    "ollama.single/v1": "ollama.lifecycle:Ollama",
}


def adapter_for(context: Context) -> LifecycleAdapter:
    if context.plan.lifecycle not in ADAPTERS:
        raise Refused(
            "adapter_unknown",
            f"This nemoclaw cannot apply a plan made for {context.plan.lifecycle}.",
            "Install the nemoclaw that made this deployment.",
        )
    module, _, name = ADAPTERS[context.plan.lifecycle].partition(":")
    adapter: LifecycleAdapter = getattr(import_module(f"{__name__}.{module}"), name)(context)
    return adapter
