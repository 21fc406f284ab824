"""Applies a llama.cpp plan, and knows what llama-server's log lines mean."""

import re

from nemoclaw.installer.adapters.adapter import ReadBack
from nemoclaw.installer.containers.adapter import ContainerAdapter
from nemoclaw.installer.containers.diagnosis import Cause, Engine
from nemoclaw.installer.containers.service import RunContainer
from nemoclaw.installer.local_http import shaped

_ANOTHER = "The image does not suit this recipe: upgrade nemoclaw, or choose another preset."

LLAMA_CPP = Engine(
    title="llama.cpp",
    phases={
        r"loading model|load_tensors": "loading weights",
        r"warming up the model": "warming up",
        r"initializing slots|model loaded": "starting the server",
    },
    causes=(
        Cause(
            r"cudaMalloc failed|CUDA error: out of memory|failed to allocate .*buffer",
            "gpu_out_of_memory",
            "Stop what else uses the GPU (nvidia-smi lists it), or choose a smaller preset.",
        ),
        Cause(r"unknown model architecture", "architecture_unsupported", _ANOTHER),
        Cause(r"error: invalid argument|error while handling argument", "argument_rejected", _ANOTHER),
        Cause(
            r"driver version is insufficient|no kernel image is available",
            "driver_too_old",
            "Upgrade the NVIDIA driver, or choose another preset.",
        ),
    ),
    error=r"^[\d.]+ E |\b\w*[Ee]rror\b|failed to|GGML_ASSERT",
    generic=r"exiting due to",
    requests_metric="llamacpp:requests_(?:processing|deferred)",
    # The token counters move only when a request ends; the count of decoding steps moves all the time.
    tokens_metric="llamacpp:(?:tokens_predicted|n_decode)_total",
    fixed_share=False,
)


class LlamaCpp(ContainerAdapter):
    engine = LLAMA_CPP

    def read_back(self) -> ReadBack:
        meta = shaped(self.served_model().get("meta") or {}, dict[str, object])
        tokens = shaped(meta.get("n_ctx") or 0, int)
        return ReadBack(tokens, self._gpu_share() if self.context.plan.endpoint.on_gpu else None)

    def _gpu_share(self) -> float | None:
        """No route tells the device, and newer builds log the layers only when verbose."""
        log = "\n".join(
            line for it in self.services if isinstance(it, RunContainer) for line in it.start_log()
        )
        if re.search(r"no usable GPU found|failed to initialize CUDA", log):
            return 0
        layers = re.findall(r"offloaded (\d+)/([1-9]\d*) layers to GPU", log)
        return int(layers[-1][0]) / int(layers[-1][1]) if layers else None
