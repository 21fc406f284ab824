"""Materializes a llama.cpp recipe: one GGUF file, served from a hardened container."""

from collections.abc import Iterator

from msgspec.structs import replace

from nemoclaw.serving.bindings import render
from nemoclaw.serving.contracts import Adapter, Order, Problem
from nemoclaw.serving.materializers import containers
from nemoclaw.serving.plan import API_KEY, Mount, Plan, SecretUse
from nemoclaw.serving.specs import Recipe

ADAPTER_ID = "llama-cpp.single/v1"
PORT = 8081

_HUB_CACHE = "/models"
_KEY_FILE = "/run/secrets/llama-cpp-api-key"
_ENVIRONMENT = {"HOME": "/tmp"}  # the one writable place, for CUDA's kernel cache
_OWNED = (
    *("--model", "-m", "--hf-repo", "-hf", "--model-url", "--offline", "--alias", "-a", "--ctx-size", "-c"),
    *("--host", "--port", "--api-key", "--api-key-file"),
)


def materialize(order: Order) -> Plan:
    spec, node = order.recipe.spec, order.snapshot.controller
    weights = containers.weights(order, node)
    settled = {
        "--model": f"{_HUB_CACHE}/{weights.snapshot}/{weights.files[0].path}",
        "--alias": containers.served_name(order.recipe),
        "--host": "0.0.0.0",  # inside the container; Docker publishes it on loopback
        "--port": PORT,
        "--ctx-size": spec.model.context_tokens,
        "--api-key-file": _KEY_FILE,
    }
    ours = [str(token) for pair in settled.items() for token in pair]
    arguments = [*ours, "--offline", *render(spec.serve.arguments, order.bindings)]
    on_gpu = containers.argument(order.recipe, "--gpu-layers") == "all"
    service = replace(
        containers.container(order, node, "llama-cpp", ("llama-server",), arguments),
        environment=spec.serve.environment | _ENVIRONMENT,
        secrets=(SecretUse(API_KEY, file=_KEY_FILE),),
        user=containers.caller(node),
        mounts=(Mount(weights.cache, _HUB_CACHE),),
        gpu_bytes=weights.download_bytes if on_gpu else None,
        port=order.site.port,
        container_port=PORT,
        hardened=True,
        restart=True,
    )
    head = containers.node_plan(order, node, service)
    return containers.plan(order, [head], containers.about(order, "llama.cpp"), on_gpu)


def check_recipe(recipe: Recipe) -> Iterator[Problem]:
    spec = recipe.spec
    yield from containers.check_recipe(recipe, lambda name: name in _OWNED, {*_ENVIRONMENT, "LLAMA_API_KEY"})
    if not spec.model.files or not spec.model.files[0].path.endswith(".gguf"):
        yield Problem("spec.model.files", "does not begin with a GGUF file", "pin the file to serve first")
    if containers.argument(recipe, "--gpu-layers") is None:
        yield Problem(
            "spec.serve.arguments", "has no --gpu-layers", "give it, or layers spill to the CPU unseen"
        )
    if spec.runtime.components or spec.serve.extra_arguments_allowed or spec.execution.node_count > 1:
        yield Problem(
            "spec", "has components, extra arguments or several nodes", "remove them: llama.cpp takes none"
        )


ADAPTER = Adapter(
    id=ADAPTER_ID,
    backend="llama-cpp",
    default_port=PORT,
    materialize=materialize,
    check_recipe=check_recipe,
    secret_handles=frozenset({API_KEY}),
)
