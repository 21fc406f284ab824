"""Materializes a vLLM recipe on one host, from parts that a cluster's materializer can use too."""

import math
import shlex
from collections.abc import Iterator, Mapping
from fractions import Fraction

from msgspec.structs import replace

from nemoclaw.records import digest_of
from nemoclaw.serving.bindings import render
from nemoclaw.serving.contracts import Adapter, Order, Problem
from nemoclaw.serving.extra_arguments import VARIABLE, check_extra_arguments, means
from nemoclaw.serving.materializers import containers
from nemoclaw.serving.plan import API_KEY, About, Components, Container, Mount, Plan, SecretUse, Wheel
from nemoclaw.serving.snapshot import Node
from nemoclaw.serving.specs import Recipe
from nemoclaw.units import size

ADAPTER_ID = "vllm.single/v1"
PORT = 8000
KEY = SecretUse(API_KEY, variable="VLLM_API_KEY")

_HUB_CACHE = "/root/.cache/huggingface/hub"  # recipes may name files under it
_COMPILE_CACHE = "/root/.cache/vllm"
COMPONENTS = "/opt/nemoclaw/components"
_ENVIRONMENT = {
    "HF_HOME": "/root/.cache/huggingface",
    "HF_HUB_CACHE": _HUB_CACHE,
    "HF_HUB_OFFLINE": "1",
    "TRANSFORMERS_OFFLINE": "1",
    "VLLM_CACHE_ROOT": _COMPILE_CACHE,
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
}
# The flags that neither a recipe nor the operator may give, with the recipe field that settles each.
_LAUNCHER = "spec.execution.materializerRef"
OWNED: Mapping[str, str] = {
    "--model": "spec.model.id",
    "--revision": "spec.model.revision",
    "--served-model-name": "spec.model.servedName",
    "--max-model-len": "spec.model.contextTokens",
    "--tensor-parallel-size": "spec.execution.tensorParallelSize",
    "--pipeline-parallel-size": "spec.execution.pipelineParallelSize",
    "--nnodes": "spec.execution.nodeCount",
    **dict.fromkeys(("--data-parallel-size", "--distributed-executor-backend", "--device-ids"), _LAUNCHER),
    **dict.fromkeys(("--headless", "--master-addr", "--master-port", "--node-rank"), _LAUNCHER),
    **dict.fromkeys(("--host", "--port", "--uds", "--grpc", "--ssl-certfile", "--ssl-keyfile"), _LAUNCHER),
    # A --config file can set any flag, out of our sight.
    **dict.fromkeys(("--config", "--api-key", "--hf-token", "--download-dir", "--help"), _LAUNCHER),
}


def materialize(order: Order) -> Plan:
    node = order.snapshot.controller
    service = replace(
        container(order, node, arguments(order, PORT)),
        secrets=(KEY,),
        port=order.site.port,
        container_port=PORT,
        restart=True,
    )
    head = containers.node_plan(order, node, service, *components(order, node))
    return containers.plan(order, [head], about(order))


def arguments(order: Order, port: int) -> list[str]:
    """Everything after `vllm serve`: the materializer's, then the recipe's, then the operator's."""
    spec, extra = order.recipe.spec, order.snapshot.intent.extra_arguments
    singletons = {it.name: f"spec.serve.arguments[{index}]" for index, it in enumerate(spec.serve.arguments)}
    check_extra_arguments(extra, singletons | dict(OWNED), order.recipe.id)
    settled = {
        "--tensor-parallel-size": spec.execution.tensor_parallel_size or 1,
        "--pipeline-parallel-size": spec.execution.pipeline_parallel_size or 1,
        "--data-parallel-size": 1,
        "--port": port,
        "--max-model-len": spec.model.context_tokens,
        "--revision": spec.model.revision,  # a download by commit leaves no branch to find offline
        "--served-model-name": containers.served_name(order.recipe),
    }
    ours = [str(token) for pair in settled.items() for token in pair]
    return [order.model, *ours, *render(spec.serve.arguments, order.bindings), *extra]


def container(order: Order, node: Node, serve_arguments: list[str]) -> Container:
    """vLLM as its image's root, with nothing of the user's writable. It has no port and no key yet."""
    site = order.site
    added = [Mount(it.folder, COMPONENTS) for it in components(order, node)]
    volume = f"nemoclaw-{containers.known(node, 'host.user.uid')}-{site.name}-compile-cache"
    search_path = {"PYTHONPATH": COMPONENTS} if added else {}
    weights = containers.weights(order, node)
    for target, path in order.recipe.spec.runtime.model_mounts.items():
        added.append(Mount(f"{weights.cache}/{weights.snapshot}/{path}", target))
    return replace(
        containers.container(order, node, "vllm", ("vllm", "serve"), serve_arguments),
        environment=order.recipe.spec.serve.environment | _ENVIRONMENT | search_path,
        # The whole cache, since a snapshot's files are links into stores outside its own folder.
        mounts=(Mount(site.places[node.id].hub_cache, _HUB_CACHE), *added),
        volumes={volume: _COMPILE_CACHE},
        gpu_bytes=_budget(order.recipe, node),
    )


def components(order: Order, node: Node) -> tuple[Components, ...]:
    runtime = order.recipe.spec.runtime
    wheels = tuple(Wheel(name, it.version, it.sha256) for name, it in sorted(runtime.components.items()))
    identity = digest_of([runtime.image, wheels]).removeprefix("sha256:")[:12]
    folder = f"{order.site.places[node.id].data}/components/{identity}"
    return (Components(folder, str(runtime.image), wheels, containers.caller(node)),) if wheels else ()


def about(order: Order) -> About:
    return replace(containers.about(order, "vLLM", _notices(order)), overflow=_overflow(order))


def _budget(recipe: Recipe, node: Node) -> int | None:
    share = Fraction(str(containers.argument(recipe, "--gpu-memory-utilization")))
    total = node.of_gpu("memory_total")
    return math.ceil(share * total.value) if total.present else None


def _overflow(order: Order) -> str | None:
    spec, node = order.recipe.spec, order.snapshot.controller
    download, budget = spec.model.download_bytes or 0, _budget(order.recipe, node)
    # A recipe whose download exceeds the whole GPU was validated that way, as by offloading.
    if budget and spec.execution.node_count == 1 and budget < download <= node.of_gpu("memory_total").value:
        return f"The weights ({size(download)}) exceed the {size(budget)} that this recipe takes of the GPU."
    return None


def _notices(order: Order) -> Iterator[str]:
    spec, extra = order.recipe.spec, order.snapshot.intent.extra_arguments
    flags = [*render(spec.serve.arguments, order.bindings), *extra]
    if any(means(flag, "--trust-remote-code") for flag in flags if not flag.startswith("--no")):
        yield "--trust-remote-code: Python from the model's repository runs in the engine's container."
    for path in spec.runtime.model_mounts.values():
        yield f"{path} from the model's repository takes the place of a file of the engine."
    if extra:
        yield f"{VARIABLE} adds arguments that the recipe was not validated with: {shlex.join(extra)}"
    yield "vLLM asks for the key under /v1 only: other users of this machine can reach /invocations."


def check_shared(recipe: Recipe) -> Iterator[Problem]:
    """What holds for a vLLM recipe on any number of nodes."""
    variables = {*_ENVIRONMENT, "PYTHONPATH", str(KEY.variable)}
    yield from containers.check_recipe(recipe, lambda name: any(means(name, it) for it in OWNED), variables)
    share = containers.argument(recipe, "--gpu-memory-utilization")
    if isinstance(share, bool | str | None) or not 0 < share <= 1:
        yield Problem(
            "spec.serve.arguments",
            "has no --gpu-memory-utilization above 0 and at most 1",
            "give it as a literal number, since vLLM's default differs between releases",
        )
    parsing = ("--enable-auto-tool-choice", "--tool-call-parser")
    if recipe.spec.model.tool_calls and not all(containers.argument(recipe, flag) for flag in parsing):
        yield Problem("spec.model.toolCalls", "is promised but not set up", f"add {' and '.join(parsing)}")


def check_recipe(recipe: Recipe) -> Iterator[Problem]:
    yield from check_shared(recipe)
    execution = recipe.spec.execution
    if (
        max(execution.node_count, execution.tensor_parallel_size or 1, execution.pipeline_parallel_size or 1)
        > 1
    ):
        yield Problem("spec.execution", "asks for several nodes or GPUs", f"{ADAPTER_ID} serves on one GPU")


ADAPTER = Adapter(
    id=ADAPTER_ID,
    backend="vllm",
    default_port=PORT,
    materialize=materialize,
    check_recipe=check_recipe,
    secret_handles=frozenset({API_KEY}),
    proceeds_unattended=True,
)
