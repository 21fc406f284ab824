"""Materializes an Ollama recipe: where the engine comes from, and the model that it is to serve."""

import re
from collections.abc import Iterator
from ipaddress import ip_address

import msgspec

from nemoclaw.errors import Refused
from nemoclaw.records import Record, to_json
from nemoclaw.serving.contracts import Adapter, Order, Problem
from nemoclaw.serving.plan import (
    PLAN_SCHEMA_VERSION,
    THIS_MACHINE,
    About,
    Archive,
    Artifact,
    CondaPackage,
    Endpoint,
    NodePlan,
    Plan,
    Process,
    Weights,
)
from nemoclaw.serving.specs import Recipe
from nemoclaw.serving.versions import at_least

ADAPTER_ID = "ollama.single/v1"
_TAG = r"(?a)([\w.-]+(:\d+)?/)?([\w.-]+/)?\w[\w.-]{0,79}(:\w[\w.-]{0,79})?"


class Settings(Record, frozen=True):
    source: str  # daemon, windows-host, binary, conda or archive
    least_version: str
    tag: str | None = None  # to pull; None where the weights are imported
    known_digests: tuple[str, ...] = ()
    download_bytes: int | None = None
    store: str | None = None  # None on a daemon that is not ours


def settings_of(plan: Plan) -> Settings:
    return msgspec.convert(plan.settings, Settings)


class _Engine(Record, frozen=True):
    source: str
    words: str
    url: str | None = None  # of a daemon that is not ours
    binary: str | None = None
    artifact: Archive | CondaPackage | None = None


def materialize(order: Order) -> Plan:
    spec, site, node = order.recipe.spec, order.site, order.snapshot.controller
    places = site.places[node.id]
    on_gpu = bool(order.bindings.get("onGpu"))
    context = order.bindings.get("contextTokens") or spec.model.context_tokens
    engine = _engine(order, on_gpu)
    url = engine.url or f"http://127.0.0.1:{site.port}"
    home = None if engine.url else f"{places.data}/deployments/{site.name}/ollama"
    gpu = node.gpu.uuid if node.gpu and (on_gpu or order.snapshot.intent.gpu) else None
    artifacts: list[Artifact] = [engine.artifact] if engine.artifact else []
    if spec.model.revision:
        size = sum(file.size for file in spec.model.files)
        artifacts.append(Weights(order.model, spec.model.revision, places.hub_cache, size, spec.model.files))
    daemons = []
    if engine.binary and home:
        environment = {
            "HOME": home,
            "OLLAMA_MODELS": f"{home}/models",
            "OLLAMA_HOST": url,
            "OLLAMA_CONTEXT_LENGTH": str(context),
            "OLLAMA_KEEP_ALIVE": "-1",
            "OLLAMA_LOAD_TIMEOUT": f"{spec.readiness.timeout_seconds}s",
            "OLLAMA_NO_CLOUD": "1",
            "OLLAMA_NOPRUNE": "1",  # or a start would delete the partial files of an hour-old pull
        } | ({"CUDA_VISIBLE_DEVICES": gpu} if gpu else {})
        daemons.append(Process("ollama", (engine.binary, "serve"), site.port, environment, home))
    settings = Settings(
        source=engine.source,
        least_version=str(spec.runtime.minimum_version),
        tag=None if spec.model.revision else _full_tag(order.model),
        known_digests=spec.model.known_digests,
        download_bytes=spec.model.download_bytes,
        store=home and f"{home}/models",
    )
    return Plan(
        schema_version=PLAN_SCHEMA_VERSION,
        name=site.name,
        lifecycle=ADAPTER_ID,
        nodes=(NodePlan(node.id, "head", tuple(artifacts), tuple(daemons), gpu),),
        engine_url=url,
        settings=to_json(settings),
        endpoint=Endpoint(
            url=f"{url}/v1",
            model=f"nemoclaw/{site.name}:latest",
            context_tokens=context,
            tool_calls=spec.model.tool_calls or bool(order.bindings.get("toolCalls")),
            on_gpu=on_gpu,
            load_seconds=spec.readiness.timeout_seconds,
        ),
        about=About(engine.words, tuple(_notices(order, engine)), _reach(order, engine)),
    )


def _engine(order: Order, on_gpu: bool) -> _Engine:
    """The first source that can be had, unless the deployment has one already."""
    if order.bindings.get("placement") == "windows-host":
        url = order.snapshot.controller.report.value("host.ollama.windows_daemon_url")
        return _Engine("windows-host", "Ollama on the Windows host", str(url or "http://127.0.0.1:11434"))
    engines = [*_daemons(order), *_binaries(order, on_gpu)]
    engines.sort(key=lambda engine: not _at_hand(order, engine.artifact))
    installed = order.site.installed
    if installed and installed.lifecycle == ADAPTER_ID:
        source = settings_of(installed).source
        engines.sort(key=lambda engine: engine.source != source)
    if not engines:
        least = order.recipe.spec.runtime.minimum_version
        raise Refused(
            "engine_unavailable",
            f"The recipe {order.recipe.id} has no build of Ollama for this machine.",
            f"Install Ollama {least} or newer, then run this again.",
        )
    return engines[0]


def _at_hand(order: Order, build: Archive | CondaPackage | None) -> bool:
    return build is None or all(file.sha256 in order.site.imported for file in build.files)


def _daemons(order: Order) -> Iterator[_Engine]:
    report, intent, installed = order.snapshot.controller.report, order.snapshot.intent, order.site.installed
    url = report.value("host.ollama.daemon_url")
    usable = url not in order.site.our_engines and at_least(
        report.value("host.ollama.daemon_version"), order.recipe.spec.runtime.minimum_version
    )
    if installed and installed.lifecycle == ADAPTER_ID and settings_of(installed).source == "daemon":
        # Kept even while it is down or OLLAMA_HOST has changed; preflight then says what is wrong.
        url, usable = installed.engine_url, True
    on_its_port = intent.listen or intent.port is None or str(url).endswith(f":{intent.port}")
    if usable and on_its_port and intent.gpu is None:
        yield _Engine("daemon", f"Ollama · the daemon already running at {url}", str(url))


def _binaries(order: Order, on_gpu: bool) -> Iterator[_Engine]:
    node, runtime = order.snapshot.controller, order.recipe.spec.runtime
    software = order.snapshot.groups[0].software
    system, architecture = software.os_family.value, software.architecture.value
    engines = f"{order.site.places[node.id].data}/engines"
    binary, version = (node.report.value(f"host.ollama.{name}") for name in ("binary", "binary_version"))
    if binary and at_least(version, runtime.minimum_version):
        yield _Engine("binary", f"Ollama {version} · installed at {binary}", binary=str(binary))
    conda, tool = runtime.conda, node.report.value("host.toolchain.conda")
    if conda and conda.os == system and architecture in conda.architectures and not on_gpu:
        title, folder = f"Ollama {conda.version}", f"{engines}/ollama-{conda.version}-conda"
        held = order.site.installed.head.artifacts if order.site.installed else ()
        kept = next((it for it in held if isinstance(it, CondaPackage) and it.folder == folder), None)
        package = kept or CondaPackage(title, folder, str(tool) if tool else None, conda.packages)
        if (kept or tool or _at_hand(order, package)) and not order.snapshot.intent.gpu:
            yield _Engine(
                "conda", f"{title} · conda-forge's CPU build", None, f"{folder}/bin/ollama", package
            )
    for release in runtime.releases:
        if release.os == system and architecture in release.architectures:
            title = f"Ollama {release.version}"
            folder = f"{engines}/ollama-{release.version}-{release.files[-1].sha256[:12]}"
            binary = f"{folder}/ollama" if system == "darwin" else f"{folder}/bin/ollama"
            words = f"{title} · official archive, sha256 {release.files[0].sha256[:8]}…"
            yield _Engine("archive", words, None, binary, Archive(title, folder, release.files))


def _reach(order: Order, engine: _Engine) -> str:
    report = order.snapshot.controller.report
    if engine.url is None:
        return THIS_MACHINE
    probed = engine.url == report.value("host.ollama.daemon_url")
    return reach_of(report.value("host.ollama.daemon_bind") if probed else None)


def reach_of(bind: object) -> str:
    """Who can reach a daemon that is not ours, by the address that it really listens on."""
    try:
        loopback = ip_address(str(bind)).is_loopback
    except ValueError:
        return "wherever that daemon listens, which cannot be seen from here"
    return THIS_MACHINE if loopback else f"other machines too, since that daemon listens on {bind}"


def _notices(order: Order, engine: _Engine) -> Iterator[str]:
    report, least = order.snapshot.controller.report, order.recipe.spec.runtime.minimum_version
    if engine.url:
        yield "That daemon's settings and models stay as they are; loading this model may evict one of yours."
    elif (running := report.value("host.ollama.daemon_url")) and running not in order.site.our_engines:
        version = report.value("host.ollama.daemon_version")
        why = "" if at_least(version, least) else f" ({version}; this needs {least})"
        yield f"The Ollama daemon at {running}{why} is left alone; ours runs beside it, with its own store."
    if not order.recipe.spec.model.id:
        yield f"{order.model} is not in the catalog: it is unpinned, and its memory needs are not known."


def _full_tag(name: str) -> str:
    if not re.fullmatch(_TAG, name):
        raise Refused(
            "invalid_input",
            f"{name!r} is not an Ollama tag.",
            "Give a name such as qwen3:8b: letters, digits and . _ - / : only.",
        )
    return name if ":" in name.rpartition("/")[2] else f"{name}:latest"


def check_recipe(recipe: Recipe) -> Iterator[Problem]:
    spec = recipe.spec
    if not spec.runtime.minimum_version:
        yield Problem("spec.runtime.minimumVersion", "is missing", "name the oldest Ollama that serves it")
    if spec.runtime.image or spec.serve.arguments or spec.serve.environment or spec.model.served_name:
        yield Problem(
            "spec",
            "has an image, arguments, an environment or a served name",
            "remove them: Ollama takes none",
        )
    if bool(spec.model.revision) != bool(spec.model.files):
        yield Problem("spec.model", "has one of revision and files", "an imported model pins both")
    if spec.model.id and not spec.model.revision and not spec.model.known_digests:
        yield Problem("spec.model.knownDigests", "is empty", "list the manifest digests seen for the tag")


ADAPTER = Adapter(
    id=ADAPTER_ID,
    backend="ollama",
    # Not 11434: the user's own `ollama` would take our daemon for theirs, and could not start beside it.
    default_port=11435,
    materialize=materialize,
    check_recipe=check_recipe,
    bindings={"onGpu": "boolean", "placement": "string", "contextTokens": "integer", "toolCalls": "boolean"},
)
