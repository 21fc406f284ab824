"""What every engine that runs in Docker shares: its image, weights, GPU, limits and endpoint."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Literal

from nemoclaw.errors import Refused
from nemoclaw.serving.contracts import Order, Problem
from nemoclaw.serving.extra_arguments import flag_of
from nemoclaw.serving.plan import (
    API_KEY,
    PLAN_SCHEMA_VERSION,
    About,
    Artifact,
    Container,
    Endpoint,
    Image,
    NodePlan,
    Plan,
    Weights,
)
from nemoclaw.serving.snapshot import Node
from nemoclaw.serving.specs import Recipe, Scalar
from nemoclaw.serving.versions import at_least

# NVIDIA and the engines' own projects.
_MAKERS = ("nvcr.io/nvidia/", "ghcr.io/nvidia/", "vllm/", "ghcr.io/ggml-org/")
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


def container(
    order: Order, node: Node, name: str, engine: tuple[str, ...], arguments: list[str]
) -> Container:
    """The engine on the node's chosen GPU. `engine` is the command that starts it in its image."""
    runtime = order.recipe.spec.runtime
    resources = runtime.resources
    start = (runtime.executable or engine[0], *engine[1:])
    wrapped = runtime.entrypoint == "wrapper"
    tmpfs = f"rw,noexec,nosuid,nodev,mode=1777,size={resources.tmpfs_bytes}"
    return Container(
        name=name,
        image=str(runtime.image),
        entrypoint=start if runtime.executable and not wrapped else None,
        command=(*start, *arguments) if wrapped else tuple(arguments),
        tmpfs={"/tmp": tmpfs} if resources.tmpfs_bytes else {},
        gpus=(gpu_uuid(node),),
        gpu_interface="cdi" if node.report.value("host.gpu.cdi_device") else "hook",
        host_ipc=resources.host_ipc,
        shm_bytes=resources.shm_bytes,
        memory_bytes=resources.memory_bytes,
        pids_limit=resources.pids_limit,
        # A rootless daemon may not raise the limit on locked memory, and would refuse to start the container.
        ulimits={
            limit: value
            for limit, value in resources.ulimits.items()
            if not (limit == "memlock" and rootless(node))
        },
    )


def node_plan(
    order: Order, node: Node, service: Container, *more: Artifact, role: Literal["head", "worker"] = "head"
) -> NodePlan:
    runtime = order.recipe.spec.runtime
    image = Image(service.image, runtime.image_download_bytes or 0, runtime.image_unpacked_bytes)
    artifacts = (image, weights(order, node), *more)
    return NodePlan(node.id, role, artifacts, (service,), gpu_uuid(node), known(node, "host.docker.endpoint"))


def plan(order: Order, nodes: Iterable[NodePlan], about: About, on_gpu: bool = True) -> Plan:
    spec = order.recipe.spec
    url = f"http://127.0.0.1:{order.site.port}"
    return Plan(
        schema_version=PLAN_SCHEMA_VERSION,
        name=order.site.name,
        lifecycle=spec.execution.lifecycle_ref,
        nodes=tuple(nodes),
        engine_url=url,
        engine_key=API_KEY,
        endpoint=Endpoint(
            url=f"{url}/v1",
            model=served_name(order.recipe),
            key=API_KEY,
            context_tokens=spec.model.context_tokens,
            tool_calls=spec.model.tool_calls,
            on_gpu=on_gpu,
            load_seconds=spec.readiness.timeout_seconds,
        ),
        about=about,
    )


def about(order: Order, engine: str, notices: Iterable[str] = ()) -> About:
    repository, _, digest = str(order.recipe.spec.runtime.image).partition("@sha256:")
    stranger = f"{repository} is a third party's image, built by neither NVIDIA nor the makers of {engine}."
    trust = () if repository.startswith(_MAKERS) else (stranger,)
    return About(f"{engine} · {repository}@sha256:{digest[:8]}…", (*trust, *notices, *_old_docker(order)))


def _old_docker(order: Order) -> Iterator[str]:
    node = order.snapshot.controller
    version = node.report.value("host.docker.version")
    routed = node.report.value("host.docker.runtime") == "docker" and not rootless(node)
    if routed and version and not at_least(version, "28") and order.recipe.spec.execution.node_count == 1:
        yield f"Before version 28, Docker ({version} here) lets the local network reach a loopback port."


def weights(order: Order, node: Node) -> Weights:
    model = order.recipe.spec.model
    size = model.download_bytes or sum(file.size for file in model.files)
    return Weights(order.model, str(model.revision), order.site.places[node.id].hub_cache, size, model.files)


def served_name(recipe: Recipe) -> str:
    return str(recipe.spec.model.served_name or recipe.spec.model.id)


def argument(recipe: Recipe, flag: str) -> Scalar | None:
    """The literal value that the recipe gives a flag; True where it stands alone."""
    given = (it for it in recipe.spec.serve.arguments if flag_of(it.name) == flag)
    return next((True if it.value is None else it.value for it in given), None)


def rootless(node: Node) -> bool:
    return bool(node.report.value("host.docker.rootless"))


def caller(node: Node) -> str:
    """The owner of the node's files, who under rootless Docker is the container's root."""
    if rootless(node):
        return "0:0"
    return f"{known(node, 'host.user.uid')}:{known(node, 'host.user.gid')}"


def gpu_uuid(node: Node) -> str:
    if node.gpu and node.gpu.uuid:
        return node.gpu.uuid
    raise Refused(
        "gpu_unidentified",
        f"No GPU with a known UUID was found on {node.id}, and a container is given its GPU by UUID.",
        "Run `nemoclaw probe` there to see what could not be read.",
    )


def known(node: Node, observation: str) -> str:
    value = node.report.value(observation)
    if value is None:
        raise Refused(
            "report_incomplete",
            f"The report of {node.id} does not give {observation}, which a container's plan needs.",
            "Run `nemoclaw probe` there to see what could not be read.",
        )
    return str(value)


def check_recipe(
    recipe: Recipe, owns: Callable[[str], bool], variables: Collection[str]
) -> Iterator[Problem]:
    """`owns` and `variables` say which flags and variables the materializer sets or forbids."""
    model, runtime, serve = recipe.spec.model, recipe.spec.runtime, recipe.spec.serve
    required = {
        "spec.model.revision": (model.revision, "pin the model by its full commit"),
        "spec.model.downloadBytes": (model.download_bytes or model.files, "give the size of the download"),
        "spec.runtime.image": (runtime.image, "pin the engine's image by digest"),
        "spec.runtime.imageDownloadBytes": (runtime.image_download_bytes, "give the size of its layers"),
    }
    yield from (Problem(field, "is missing", fix) for field, (value, fix) in required.items() if not value)
    if not _HUB_ID.fullmatch(model.id or ""):
        yield Problem("spec.model.id", "is not a hub id", "write it as owner/name")
    if runtime.conda or runtime.releases or runtime.minimum_version:
        yield Problem("spec.runtime", "names a build outside the image", "keep the image alone")
    for index, given in enumerate(serve.arguments):
        if owns(given.name):
            field = f"spec.serve.arguments[{index}]"
            yield Problem(field, f"sets {given.name}, which the materializer owns", "remove it")
    for name in serve.environment:
        if name in variables:
            yield Problem(f"spec.serve.environment.{name}", "is the materializer's to set", "remove it")
