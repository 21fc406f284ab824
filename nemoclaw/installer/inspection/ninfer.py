"""Hands a `.ninfer` artifact to the engine's own inspector, since only that knows the container."""

from pathlib import Path

import msgspec

from nemoclaw.errors import Failed, Refused
from nemoclaw.installer.inspection.files import invalid
from nemoclaw.installer.inspection.result import MAX_TEXT, Inspection, bounded
from nemoclaw.installer.windows import path_for
from nemoclaw.readiness import ninfer_contract as contract
from nemoclaw.readiness.host import Host
from nemoclaw.readiness.ninfer import find_program
from nemoclaw.readiness.programs import ask

SUFFIX = ".ninfer"
_SECONDS = 45
_MAX_BYTES = 4 * 2**20


class _Part(msgspec.Struct, frozen=True):
    name: str
    config: object = None


def inspect_file(path: Path, engine_path: str | None) -> Inspection:
    inspector = find_program(Host(engine_path=engine_path), contract.INSPECTOR)
    if inspector is None:
        raise Refused(
            "engine_unavailable",
            f"Only {contract.INSPECTOR} can read {path.name}, and {engine_path or 'PATH'} has none to run.",
            "Give --engine-path a folder that holds it. Nothing is run from a ZIP.",
        )
    try:
        said = ask(Host(), [inspector, "--model", path_for(inspector, path), "--json"], _SECONDS, _MAX_BYTES)
        if said.status not in {0, 1} or not said.output:
            raise ValueError(said.complaint)
        document = contract.parse(said.output)
        contract.require_known_contract(document)
        if said.status or document.get("valid") is not True:
            raise invalid(path, str(contract.field(document, "error.message"))[:MAX_TEXT].rstrip("."))
        return _inspection(path, document)
    except msgspec.ValidationError as error:
        raise _failed(inspector, f"broke the contract ({error})") from error
    except ValueError as error:
        raise _failed(inspector, str(error)) from error


def _inspection(path: Path, document: dict[str, object]) -> Inspection:
    parts = msgspec.convert(document.get("components"), list[_Part])
    ours = {
        "path": str(path),
        "format": "ninfer",
        "components": [{"name": part.name, "config": _kept(part.config)} for part in parts],
        "metadata": _kept(document.get("metadata")),
        "provenance": _kept(document.get("provenance")),
    }
    return msgspec.convert(document | ours, Inspection)


def _kept(value: object) -> dict[str, object]:
    """What passes through from the artifact may be any JSON."""
    return bounded(value) if isinstance(value, dict) else {}


def _failed(inspector: str, problem: str) -> Failed:
    return Failed("inspector_failed", f"{inspector} {problem}.", "Give another release with --engine-path.")
