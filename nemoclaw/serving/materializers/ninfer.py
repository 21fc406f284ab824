"""Materializes an NInfer recipe: one `.ninfer` file, served by the engine that discovery found."""

from collections.abc import Iterator

import msgspec

from nemoclaw.errors import Refused
from nemoclaw.records import Record, to_json
from nemoclaw.serving.bindings import render
from nemoclaw.serving.contracts import Adapter, Order, Problem
from nemoclaw.serving.plan import (
    PLAN_SCHEMA_VERSION,
    About,
    Endpoint,
    LocalArchive,
    NodePlan,
    PinnedFile,
    Plan,
    Process,
)
from nemoclaw.serving.specs import Recipe, Runtime

ADAPTER_ID = "ninfer.single/v1"
_OWNED = {"--host", "--port", "--model-id", "--max-context", "--api-key", "--device", "--devices"}
_ON_WINDOWS = (
    "This Windows build has not been run under real WSL by this project. It needs WSL's mirrored networking, "
    "and loads slowly unless the model is on a Windows drive."
)


class Settings(Record, frozen=True):
    """What the recipe asks of the engine and of the artifact."""

    kv_format: str
    speculation: str | None = None
    vision: bool = False

    def require_support(self, kv_formats: object, speculation: object) -> None:
        """Each is a list in words, as discovery gives it."""
        asked = {"KV format": (self.kv_format, kv_formats), "speculation": (self.speculation, speculation)}
        for what, (wanted, offered) in asked.items():
            if wanted and wanted not in str(offered or "").split():
                raise Refused(
                    "engine_incompatible",
                    f"The recipe needs the {what} {wanted}; this NInfer offers {offered or 'none'}.",
                    "Give a newer release with --engine-path.",
                )


def settings_of(plan: Plan) -> Settings:
    return msgspec.convert(plan.settings, Settings)


def materialize(order: Order) -> Plan:
    spec, site, node = order.recipe.spec, order.site, order.snapshot.controller
    found = {
        name: node.report.value(f"host.ninfer.{name}") for name in ("server", "kv_formats", "speculation")
    }
    arguments = render(spec.serve.arguments, order.bindings)
    following = dict(zip(arguments, [*arguments[1:], ""], strict=False))
    settings = Settings(following.get("--kv-dtype", "bf16"), following.get("--spec"), "--vision" in following)
    if not node.report.value("host.ninfer.archive_sha256"):  # a ZIP is asked once it is unpacked
        settings.require_support(found["kv_formats"], found["speculation"])

    folder, archive, words = _engine(order)
    on_windows = str(found["server"]).endswith(".exe")
    weights = PinnedFile(order.model, site.places[node.id].hub_cache, spec.model.files[0])
    gpu = node.of_gpu("uuid").value
    ours = {"CUDA_VISIBLE_DEVICES": gpu} if gpu else {}
    environment = spec.serve.environment | ours
    if on_windows:  # which sees only the variables that WSLENV names
        environment |= {"WSLENV": ":".join(environment)}
    settled = {
        "--host": "127.0.0.1",
        "--port": site.port,
        "--model-id": spec.model.served_name,
        "--max-context": spec.model.context_tokens,
    }
    # The model comes first. Its place is known once the hub has named a commit, so the adapter puts that in.
    argv = [f"{folder}/{found['server']}", weights.file.path]
    argv += [str(token) for pair in settled.items() for token in pair] + arguments
    home = f"{site.places[node.id].data}/deployments/{site.name}/ninfer"  # for what it and CUDA cache
    process = Process("ninfer", tuple(argv), site.port, environment | {"HOME": home}, home)
    url = f"http://127.0.0.1:{site.port}"
    return Plan(
        schema_version=PLAN_SCHEMA_VERSION,
        name=site.name,
        lifecycle=ADAPTER_ID,
        nodes=(NodePlan(node.id, "head", (archive, weights) if archive else (weights,), (process,), gpu),),
        engine_url=url,
        engine_path=folder,
        settings=to_json(settings),
        # No key: the engine takes one only as an argument, where every local user could read it.
        endpoint=Endpoint(
            url=f"{url}/v1",
            model=str(spec.model.served_name),
            context_tokens=spec.model.context_tokens,
            tool_calls=spec.model.tool_calls,
            on_gpu=True,
            load_seconds=spec.readiness.timeout_seconds,
        ),
        about=About(words, (_ON_WINDOWS,) if on_windows else ()),
    )


def _engine(order: Order) -> tuple[str, LocalArchive | None, str]:
    """The folder of its programs, the ZIP that fills it, and the words for both."""
    node, installed = order.snapshot.controller, order.site.installed
    location, version, architecture, channel, sha256 = (
        str(node.report.value(f"host.ninfer.{name}") or "")
        for name in ("location", "version", "cuda_architecture", "channel", "archive_sha256")
    )
    title = f"NInfer {version} for {architecture}"
    if sha256:
        folder = f"{order.site.places[node.id].data}/engines/ninfer-{version}-{sha256[:12]}"
        words = f"{title} · {channel.capitalize()} · {location}, sha256 {sha256[:8]}…"
        return folder, LocalArchive(title, folder, location, sha256), words
    folder = location.rpartition("/")[0]
    for held in installed.head.artifacts if installed else ():
        if installed and isinstance(held, LocalArchive) and held.folder == folder:
            return folder, held, installed.about.engine
    return folder, None, f"{title} · installed at {location}"


def check_recipe(recipe: Recipe) -> Iterator[Problem]:
    spec = recipe.spec
    if not spec.model.id or not spec.model.served_name:
        yield Problem("spec.model", "lacks an id or a servedName", "give both")
    if [file.path.endswith(".ninfer") for file in spec.model.files] != [True]:
        yield Problem("spec.model.files", "is not one .ninfer file", "pin the file to serve")
    if spec.model.revision:
        yield Problem("spec.model.revision", "is not read", "remove it: the file's sha256 is the pin")
    for index, argument in enumerate(spec.serve.arguments):
        if argument.name in _OWNED:
            yield Problem(f"spec.serve.arguments[{index}]", "is set by the adapter", "remove it")
    if spec.runtime != Runtime() or spec.serve.extra_arguments_allowed:
        yield Problem("spec", "has a runtime or extra arguments", "remove them: the operator brings NInfer")


ADAPTER = Adapter(
    id=ADAPTER_ID, backend="ninfer", default_port=8082, materialize=materialize, check_recipe=check_recipe
)
