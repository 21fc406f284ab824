"""Lists the engines on this machine in one shape, without starting one or touching a GPU."""

import re
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from nemoclaw.errors import Refused
from nemoclaw.installer import state
from nemoclaw.installer.node import LocalNode
from nemoclaw.readiness.host import Host
from nemoclaw.readiness.programs import ask
from nemoclaw.readiness.report import Report, State
from nemoclaw.serving.materializers import ollama
from nemoclaw.serving.plan import Archive, CondaPackage
from nemoclaw.serving.specs import Catalog
from nemoclaw.serving.versions import at_least

FORMATS = ("safetensors", "gguf", "ninfer")
ROUTES = ("/v1/chat/completions", "/v1/responses", "/v1/messages")
FEATURES = ("apiKey", "toolCalls", "vision", "structuredOutput", "nativeNvfp4Weights")
_CHAT, _RESPONSES, _MESSAGES = ROUTES


class Engine(Struct, frozen=True, kw_only=True, rename="camel"):
    """One copy of an engine; or, without a source, that none was found or that a place could not be read."""

    backend: str
    state: State
    source: Literal["binary", "daemon", "package", "image", "archive"] | None = None
    location: str | None = None
    version: str | None = None
    cuda_architecture: str | None = None
    channel: str | None = None
    problem: str | None = None  # why it cannot be used, or why its state is unknown
    formats: dict[str, State]
    routes: dict[str, State]
    features: dict[str, State]


class _Known(Struct, frozen=True):
    """What is known of an engine that cannot be asked. All else is unknown."""

    always: tuple[str, ...]
    never: tuple[str, ...]
    since: dict[str, tuple[str, ...]] = {}  # the oldest version in which they were seen


_KNOWN = {
    "ollama": _Known(
        ("gguf",),
        ("ninfer", "apiKey"),
        {"0.13.3": (_CHAT, _RESPONSES), "0.24": ("safetensors", _MESSAGES, "toolCalls")},
    ),
    "vllm": _Known(
        ("safetensors", _CHAT), ("ninfer",), {"0.20.2": (_RESPONSES, _MESSAGES, "apiKey", "toolCalls")}
    ),
    "llama-cpp": _Known(("gguf",), ("safetensors", "ninfer"), {"9222": (*ROUTES, "apiKey", "toolCalls")}),
    "ninfer": _Known(("ninfer", "apiKey"), ("safetensors", "gguf")),
}
_NINFER_CAPABILITIES = {
    _CHAT: "chat_completions",
    _RESPONSES: "responses",
    _MESSAGES: "messages",
    "vision": "vision",
    "structuredOutput": "structured_output",
    "nativeNvfp4Weights": "native_nvfp4_weights",
}


def find_engines(report: Report, catalog: Catalog) -> list[Engine]:
    host = Host()
    found = [
        *_ollama(report),
        *_our_ollamas(),
        *_vllm(host),
        *_llama_cpp(host),
        *_ninfer(report),
        *_images(report, catalog),
    ]
    return [
        engine
        for backend in _KNOWN
        for engine in [it for it in found if it.backend == backend] or [_nothing(backend, State.ABSENT)]
    ]


def with_archive_hashed(engine: Engine, report: Report) -> Engine:
    """The probe checks all of a release ZIP but its hash, which takes seconds."""
    from nemoclaw.installer.adapters.ninfer.release import require_intact

    try:
        if engine.source == "archive":
            require_intact(Path(str(engine.location)), str(report.value("host.ninfer.archive_sha256")))
    except Refused as error:
        return replace(engine, problem=f"{error.message} {error.hint}")
    return engine


def _engine(backend: str, state: State, states: Mapping[str, State], otherwise: State) -> Engine:
    formats, routes, features = (
        {name: states.get(name, otherwise) for name in names} for names in (FORMATS, ROUTES, FEATURES)
    )
    return Engine(backend=backend, state=state, formats=formats, routes=routes, features=features)


def _nothing(backend: str, state: State, problem: str | None = None) -> Engine:
    return replace(_engine(backend, state, {}, state), problem=problem)


def _found(
    backend: str, source: str, location: object, version: object, stated: Mapping[str, State] | None = None
) -> Engine:
    known = _KNOWN[backend]
    seen = [name for least, names in known.since.items() if at_least(version, least) for name in names]
    states = dict.fromkeys([*known.always, *seen], State.PRESENT) | dict.fromkeys(known.never, State.ABSENT)
    engine = _engine(backend, State.PRESENT, {**states, **(stated or {})}, State.UNKNOWN)
    return replace(engine, source=source, location=location, version=version)


def _unread(report: Report, id: str) -> bool:
    return any(each.id == id and each.state is State.UNKNOWN for each in report.observations)


def _ollama(report: Report) -> Iterator[Engine]:
    for source, place, version in (
        ("binary", "binary", "binary_version"),
        ("daemon", "daemon_url", "daemon_version"),
        ("daemon", "windows_daemon_url", "windows_daemon_version"),
    ):
        if location := report.value(f"host.ollama.{place}"):
            yield _found("ollama", source, location, report.value(f"host.ollama.{version}"))
    if _unread(report, "host.ollama.binary") or _unread(report, "host.ollama.daemon_url"):
        yield _nothing("ollama", State.UNKNOWN, "Its probe did not finish.")


def _our_ollamas() -> Iterator[Engine]:
    """Those that nemoclaw installed are on no PATH."""
    plans = (plan for plan in state.saved_plans() if plan.lifecycle == ollama.ADAPTER_ID)
    builds = {it for plan in plans for it in plan.head.artifacts if isinstance(it, Archive | CondaPackage)}
    for folder, title in sorted((build.folder, build.title) for build in builds):
        if Path(folder).is_dir():
            yield _found("ollama", "nemoclaw", folder, title.split()[-1])


def _vllm(host: Host) -> Iterator[Engine]:
    """From the metadata in the environment of its command: importing it takes seconds and opens the GPU."""
    if program := host.which("vllm"):
        from importlib.metadata import distributions

        sites = [str(site) for site in Path(program).resolve().parent.parent.glob("lib*/python3*/*-packages")]
        versions = {package.version for package in distributions(name="vllm", path=sites)}
        yield _found("vllm", "package", program, versions.pop() if len(versions) == 1 else None)


def _llama_cpp(host: Host) -> Iterator[Engine]:
    if program := host.which("llama-server"):
        try:
            said = ask(host, [program, "--version"], seconds=8)
            if said.status:
                raise ValueError(said.complaint)
        except ValueError as error:
            yield replace(_found("llama-cpp", "binary", program, None), problem=f"{program} {error}.")
        else:
            # Built without its git history, it calls itself 0 or 1.
            build = re.search(rb"(?m)^version: ([1-9][0-9]{1,8}) ", said.errors + said.output)
            yield _found("llama-cpp", "binary", program, build and build[1].decode())


def _ninfer(report: Report) -> Iterator[Engine]:
    location, version, architecture, channel, archived = (
        report.value(f"host.ninfer.{name}")
        for name in ("location", "version", "cuda_architecture", "channel", "archive_sha256")
    )
    problems = (f"{it.summary} {it.repair}" for it in report.findings if it.id.startswith("host.ninfer."))
    problem = next(problems, None)
    if version:
        states = {each.id: each.state for each in report.capabilities}
        stated = {name: states[f"host.ninfer.{id}"] for name, id in _NINFER_CAPABILITIES.items()}
        engine = _found("ninfer", "archive" if archived else "binary", location, version, stated)
        yield replace(engine, cuda_architecture=architecture, channel=channel, problem=problem)
    elif location or _unread(report, "host.ninfer.location"):
        yield replace(
            _nothing("ninfer", State.UNKNOWN, problem or "Its probe did not finish."), location=location
        )


def _images(report: Report, catalog: Catalog) -> Iterator[Engine]:
    """An image's version is not known without running it."""
    images = {
        it.spec.runtime.image: it.spec.backend for it in catalog.recipes.values() if it.spec.runtime.image
    }
    held = _image_digests(report)
    if held is None:
        problem = "Docker does not answer, so its images are not known."
        yield from (_nothing(backend, State.UNKNOWN, problem) for backend in set(images.values()))
    for image, backend in sorted(images.items()):
        if image.rpartition("@")[2] in (held or ()):
            yield _found(backend, "image", image, None)


def _image_digests(report: Report) -> set[str] | None:
    if not report.has("host.docker.daemon_reachable"):
        no_docker = any(
            it.id == "host.docker.available" and it.state is State.ABSENT for it in report.capabilities
        )
        return set() if no_docker else None
    from docker.errors import DockerException

    with (
        suppress(DockerException, OSError),
        closing(LocalNode().docker(str(report.value("host.docker.endpoint")))) as client,
    ):
        return {
            name.rpartition("@")[2] for image in client.images() for name in image.get("RepoDigests") or ()
        }
    return None
