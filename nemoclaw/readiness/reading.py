"""Reports from outside, read and checked before anything relies on them."""

import json
import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from nemoclaw.errors import Refused
from nemoclaw.readiness.registry import ENTITIES
from nemoclaw.readiness.report import (
    EXIT_CODES,
    Capability,
    Evidence,
    Finding,
    Observation,
    Provenance,
    Qualification,
    Report,
    Scalar,
    State,
    printable,
)

_RUNS = r"[0-9A-Za-z]+(?:[.-][0-9A-Za-z]+)*"
_VERSION = re.compile(rf"[0-9]+\.[0-9]+\.[0-9]+(?:-{_RUNS})?(?:\+{_RUNS})?")
_TIME = re.compile(r"(\d{4})(-\d\d-\d\dT\d\d:\d\d):([0-5]\d|60)(?:\.(\d+))?(Z|[+-]\d\d:[0-5]\d)", re.ASCII)
_TYPES = {
    "string": (str,),
    "version": (str,),
    "number": (int, float),
    "bytes": (int, float),
    "boolean": (bool,),
}


def read_report(document: object) -> Report:
    """A report of major version 1 from parsed JSON, less the fields that this version does not know."""
    if not isinstance(document, dict):
        raise _invalid("the top level", "is not a JSON object")
    _check_major(document.get("schemaVersion"))
    _check_schema(document)
    report = _convert(document)
    check_report(report)
    return report


def check_report(report: Report) -> None:
    """The rules that a schema cannot state."""
    _check_major(report.schema_version)
    if report.mutated:
        raise _invalid("mutated", "must be false")
    if EXIT_CODES.get(report.status) != report.exit_code:
        raise _invalid("exitCode", f"is {report.exit_code}, which does not go with status {report.status}")
    _check_provenance(report)
    _check_references(report)
    for observation in report.observations:
        _check_value(observation)
    for evidence in report.evidence:
        if not all(_in_range(value) for _, value in evidence.details):
            raise _invalid(f"evidence[{evidence.id}].details", "holds a number that is out of range")


def _check_major(version: object) -> None:
    if not isinstance(version, str):
        raise _invalid("schemaVersion", "is missing, or is not a string such as 1.1.0")
    if not version.startswith("1."):
        raise _invalid("schemaVersion", f"is {version[:32]}, and only major version 1 can be read")


def _check_schema(document: dict[str, Any]) -> None:
    from importlib.resources import files

    from jsonschema import Draft202012Validator

    schema = json.loads(files("nemoclaw.readiness").joinpath("system-readiness.schema.json").read_bytes())
    for error in Draft202012Validator(schema).iter_errors(document):
        path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in error.path)
        # The library's messages quote the whole offending value, which may be megabytes long.
        rule = f"does not meet {error.validator} {json.dumps(error.validator_value)}"
        problem = f"is incomplete: {error.message}" if error.validator == "required" else rule
        raise _invalid(path.lstrip(".") or "the top level", problem)


def _convert(document: dict[str, Any]) -> Report:
    source = document["provenance"]
    began = _moment("observedAt", source["observedAt"])
    ended = _moment("completedAt", source["completedAt"]) if "completedAt" in source else began
    return Report(
        schema_version=document["schemaVersion"],
        status=document["status"],
        exit_code=int(document["exitCode"]),
        mutated=document["mutated"],
        provenance=Provenance(
            source["nemoclawVersion"], source.get("sourceRevision"), source["observedAt"], ended
        ),
        observations=tuple(
            Observation(o["id"], State(o["state"]), _scalar(o.get("value")), tuple(o.get("evidenceIds", ())))
            for o in document["observations"]
        ),
        capabilities=tuple(
            Capability(c["id"], State(c["state"]), tuple(c.get("evidenceIds", ())))
            for c in document["capabilities"]
        ),
        qualifications=tuple(
            Qualification(q["id"], q["status"], tuple(q.get("capabilityIds", ())))
            for q in document["qualifications"]
        ),
        findings=tuple(
            Finding(
                f["id"],
                f["severity"],
                printable(f["summary"], 512),
                printable(f.get("repair", "")),
                tuple(f.get("capabilityIds", ())),
                tuple(f.get("evidenceIds", ())),
            )
            for f in document["findings"]
        ),
        evidence=tuple(
            Evidence(
                e["id"],
                printable(e["summary"]),
                tuple((printable(key), _scalar(value)) for key, value in e.get("details", {}).items()),
            )
            for e in document["evidence"]
        ),
    )


def _check_provenance(report: Report) -> None:
    source = report.provenance
    revision = source.source_revision
    if not _VERSION.fullmatch(source.nemoclaw_version):
        raise _invalid("provenance.nemoclawVersion", "is not a version such as 1.2.3")
    if revision is None and not report.schema_version.startswith("1.0."):
        raise _invalid("provenance.sourceRevision", "is required from version 1.1.0")
    if revision is not None and not re.fullmatch("[0-9a-f]{40,64}", revision):
        raise _invalid("provenance.sourceRevision", "is not 40 to 64 lower-case hex digits")
    described = re.search(r"-\d+-g([0-9a-f]+)\b", source.nemoclaw_version)
    if described and revision and not revision.startswith(described[1]):
        raise _invalid("provenance.nemoclawVersion", "names another commit than sourceRevision")
    _moment("observedAt", source.observed_at)


def _check_references(report: Report) -> None:
    _unique("observations", (each.id for each in report.observations))
    _unique("qualifications", (each.id for each in report.qualifications))
    _unique("findings", (each.id for each in report.findings))
    capabilities = _unique("capabilities", (each.id for each in report.capabilities))
    evidence = _unique("evidence", (each.id for each in report.evidence))
    for name, key, attribute, known in (
        ("observations", "evidenceIds", "evidence_ids", evidence),
        ("capabilities", "evidenceIds", "evidence_ids", evidence),
        ("findings", "evidenceIds", "evidence_ids", evidence),
        ("findings", "capabilityIds", "capability_ids", capabilities),
        ("qualifications", "capabilityIds", "capability_ids", capabilities),
    ):
        for each in getattr(report, name):
            for id in getattr(each, attribute):
                if id not in known:
                    raise _invalid(f"{name}[{each.id}].{key}", f"names {id}, which the report lacks")


def _unique(name: str, ids: Iterable[str]) -> set[str]:
    seen = set()
    for id in ids:
        if id in seen:
            raise _invalid(name, f"holds {id} twice")
        seen.add(id)
    return seen


def _check_value(observation: Observation) -> None:
    if not _in_range(observation.value):
        raise _invalid(f"observations[{observation.id}].value", "is a number that is out of range")
    entity = ENTITIES.get(("observation", observation.id))
    stated = observation.state is State.PRESENT and observation.value is not None
    if stated and entity and entity.type and type(observation.value) not in _TYPES[entity.type]:
        raise _invalid(f"observations[{observation.id}].value", f"is not of type {entity.type}")


def _in_range(value: Scalar) -> bool:
    """Python's JSON reader lets NaN and infinities through; they compare false here."""
    return not isinstance(value, int | float) or abs(value) < 2**64


def _scalar(value: Scalar) -> Scalar:
    return printable(value) if isinstance(value, str) else value


def _moment(field: str, text: str) -> datetime:
    """RFC 3339 allows more than `fromisoformat` does: year 0000, leap seconds, any number of decimals."""
    if found := _TIME.fullmatch(text.upper()):
        year, day_to_minute, second, decimals, zone = found.groups("")
        try:
            return datetime.fromisoformat(
                f"{'0400' if year == '0000' else year}{day_to_minute}:{min(second, '59')}"
                f".{decimals:0<6.6}{zone.replace('Z', '+00:00')}"
            )
        except ValueError:
            pass
    raise _invalid(f"provenance.{field}", "is not an RFC 3339 date and time")


def _invalid(field: str, problem: str) -> Refused:
    return Refused(
        "report_invalid",
        printable(f"The readiness report is invalid: {field[:200]} {problem}."),
        "Make a new one with `nemoclaw probe --json`.",
        {"field": printable(field, 200)},
    )
