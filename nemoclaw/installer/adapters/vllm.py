"""Applies a vLLM plan, and knows what vLLM's log lines mean."""

from nemoclaw.installer.adapters.adapter import ReadBack
from nemoclaw.installer.containers.adapter import ContainerAdapter
from nemoclaw.installer.containers.diagnosis import Cause, Engine
from nemoclaw.installer.local_http import shaped
from nemoclaw.serving.extra_arguments import VARIABLE

_FREE_THE_GPU = "Stop what else uses the GPU (nvidia-smi lists it), or choose a smaller preset."
_SMALLER = "This GPU is too small for the recipe: choose a smaller preset from `nemoclaw presets`."
_EXTRA = f"Correct {VARIABLE} if you set it, or choose another preset."

VLLM = Engine(
    title="vLLM",
    phases={
        r"Starting to load model|Loading \w*safetensors|checkpoint shards": "loading weights",
        r"Model loading took|Dynamo bytecode|Compiling a graph": "compiling",
        r"torch\.compile took|Available KV cache memory|KV cache size": "sizing the cache",
        r"Capturing CUDA graphs": "capturing graphs",
        r"Graph capturing finished|init engine \(profile": "starting the server",
    },
    causes=(
        Cause(r"is less than desired GPU memory utilization", "gpu_memory_busy", _FREE_THE_GPU),
        Cause(r"No available memory for the cache blocks", "weights_too_large", _SMALLER),
        Cause(r"To serve at least one request", "context_too_large", _SMALLER),
        Cause(r"exceeds available Mamba cache", "mamba_cache_too_small", _SMALLER),
        Cause(r"CUDA out of memory", "gpu_out_of_memory", _FREE_THE_GPU),
        Cause(
            r"Error in memory profiling",
            "memory_changed",
            "Another program changed its use of the GPU meanwhile: try again once it is quiet.",
        ),
        Cause(
            r"User-specified max_model_len",
            "context_beyond_model",
            "The recipe asks for more context than the model has: choose another preset.",
        ),
        Cause(
            r"are not supported for now",
            "architecture_unsupported",
            "The image is too old for this model: upgrade nemoclaw, or choose another preset.",
        ),
        Cause(r"error: (unrecognized arguments|argument -)", "argument_rejected", _EXTRA),
        Cause(
            r"driver on your system is too old|unsupported display driver|no kernel image is available",
            "driver_too_old",
            "Upgrade the NVIDIA driver, or choose another preset.",
        ),
        Cause(r"No space left on device", "disk_full", "Free some space on Docker's disk."),
    ),
    error=r"\b\w*(Error|Exception): |\berror: ",
    generic=r"Engine core initialization failed|EngineDeadError|\bWARNING\b",
    requests_metric="vllm:num_requests_(?:running|waiting)",
    tokens_metric="vllm:(?:generation|prompt)_tokens_total",
    fixed_share=True,
)


class Vllm(ContainerAdapter):
    engine = VLLM

    def read_back(self) -> ReadBack:
        # A CUDA build of vLLM does not fall back to the CPU: without its GPU it dies.
        return ReadBack(shaped(self.served_model().get("max_model_len") or 0, int), None)
