"""Discovers NInfer, on PATH or at the operator's engine path, by asking it what it is and can do."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from nemoclaw.readiness import ninfer_contract as contract
from nemoclaw.readiness.draft import Draft
from nemoclaw.readiness.gpus import Gpu
from nemoclaw.readiness.host import Host
from nemoclaw.readiness.ninfer_contract import Identity
from nemoclaw.readiness.programs import ask
from nemoclaw.readiness.report import Scalar, State

# Each capability of ours, and the one field that states it.
_FLAGS = {
    "chat_completions": "serving.openAIChatCompletions",
    "responses": "serving.openAIResponses",
    "messages": "serving.anthropicMessages",
    "vision": "features.vision",
    "structured_output": "features.structuredOutput",
    "native_nvfp4_weights": "features.nativeNvfp4Weights",
}
_SHARED_LOOPBACK = {b"mirrored", b"wsl1"}


class Ninfer(NamedTuple):
    location: str | None = None  # of the server, or of the ZIP that holds it
    problem: str | None = None  # follows the location
    identity: Identity | None = None
    server: str | None = None  # its file name
    channel: str | None = None
    sha256: str | None = None  # of a ZIP
    capabilities: dict[str, Any] = {}  # empty for a ZIP, from which nothing is run
    unreachable: bool = False  # a Windows program whose loopback is not ours

    def words(self, path: str) -> str | None:
        """A list that the engine states, joined by spaces."""
        value = contract.field(self.capabilities, path)
        return " ".join(it for it in value if isinstance(it, str)) if isinstance(value, list) else None

    @property
    def kv_formats(self) -> str | None:
        return self.words("kvFormats")

    @property
    def speculation(self) -> str | None:
        return self.words("speculation.backends")


def find_program(host: Host, name: str) -> str | None:
    """At the engine path if there is one, else on PATH."""
    if host.engine_path is None:
        # Under WSL, PATH holds Windows' folders too.
        suffixes = contract.SUFFIXES if host.wsl else ("",)
        return next(filter(None, (host.which(name + suffix) for suffix in suffixes)), None)
    given = Path(host.engine_path)
    folder = given.parent if given.name.removesuffix(".exe") == contract.SERVER and given.is_file() else given
    # A ZIP that was unpacked by hand leaves its one top folder inside the one that the user made.
    for pattern in (f"{depth}{name}{suffix}" for depth in ("", "*/") for suffix in contract.SUFFIXES):
        if len(found := [path for path in folder.glob(pattern) if path.is_file()]) == 1:
            return str(found[0])
    return None


def read_ninfer(host: Host) -> Ninfer:
    location = host.engine_path
    try:
        if server := find_program(host, contract.SERVER):
            location = server
            found = _interview(host, server)
        elif location is None:
            return Ninfer()
        else:
            found = _read_archive(host, Path(location))
    except ValueError as error:
        return Ninfer(location, str(error))
    except OSError as error:
        return Ninfer(location, f"cannot be read ({error.strerror})")
    return found._replace(unreachable=str(found.server).endswith(".exe") and _behind_nat(host))


def _interview(host: Host, server: str) -> Ninfer:
    _require_runnable(host, server)
    identity = contract.identity(_answer(host, server, "--version-json"))
    capabilities = _answer(host, server, "--capabilities-json")
    if not Path(server).with_stem(contract.INSPECTOR).is_file():
        raise ValueError(f"has no {contract.INSPECTOR} beside it")
    return Ninfer(server, identity=identity, server=Path(server).name, capabilities=capabilities)


def _answer(host: Host, server: str, flag: str) -> dict[str, Any]:
    said = ask(host, [server, flag], host.deadline_seconds * 0.4)
    if said.status:
        # An older build takes the flag for a model's path.
        raise ValueError(f"is broken or older than the discovery contract: {flag} {said.complaint}")
    document = contract.parse(said.output)
    contract.require_known_contract(document)
    return document


def _read_archive(host: Host, path: Path) -> Ninfer:
    from nemoclaw.readiness.ninfer_release import read_release

    if not path.is_file():
        raise ValueError(f"does not hold one {contract.SERVER}" if path.exists() else "does not exist")
    release = read_release(path)
    _require_runnable(host, release.server)
    return Ninfer(str(path), None, release.identity, release.server, release.channel, release.sha256)


def _require_runnable(host: Host, server: str) -> None:
    if server.endswith(".exe") and not host.wsl:
        raise ValueError("is a Windows build, which runs here only under WSL")


def _behind_nat(host: Host) -> bool:
    """False also where it cannot be told."""
    try:
        said = ask(
            host, [host.which("wslinfo") or "wslinfo", "--networking-mode"], host.deadline_seconds / 10
        )
    except ValueError:
        return False
    return said.status == 0 and said.output.strip().lower() not in _SHARED_LOOPBACK


def describe_ninfer(draft: Draft, found: Ninfer, devices: Sequence[Gpu] | None) -> None:
    version, architecture = found.identity or (None, None)
    archived = found.sha256 is not None
    readings: dict[str, Scalar] = {
        "location": found.location,
        "server": found.server,
        "version": version,
        "cuda_architecture": architecture,
        "archive_sha256": found.sha256 if archived or found.problem else State.ABSENT,
        "channel": found.channel,
        "kv_formats": found.kv_formats,
        "speculation": found.speculation,
    }
    for name, value in readings.items():
        draft.observe(f"host.ninfer.{name}", value if found.location else State.ABSENT)
    for name, path in _FLAGS.items():
        flag = contract.field(found.capabilities, path) if found.location else False
        draft.capability(f"host.ninfer.{name}", flag if isinstance(flag, bool) else None)

    here = {gpu.compute_capability for gpu in devices or () if gpu.vendor == "nvidia"}
    foreign = (
        found.identity is not None and bool(here) and not here & {found.identity.compute_capability, None}
    )
    if found.problem:
        draft.find("host.ninfer.unusable", location=found.location, problem=found.problem)
    elif foreign:
        draft.find(
            "host.ninfer.wrong_architecture",
            built=architecture,
            gpus=" or ".join(f"sm{it}" for it in sorted(filter(None, here))),
        )
    elif found.unreachable:
        draft.find("host.ninfer.unreachable")
    draft.capability(
        "host.ninfer.usable", found.identity is not None and not foreign and not found.unreachable
    )
