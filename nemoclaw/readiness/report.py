"""The system-readiness report of one node, and its wire form."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import Enum
from functools import cached_property
from typing import NamedTuple

SCHEMA_VERSION = "1.1.0"
EXIT_CODES = {"supported": 0, "incompatible": 2, "inconclusive": 3}

Scalar = str | int | float | bool | None


class State(str, Enum):
    PRESENT = "present"
    ABSENT = "absent"  # looked, and it is not there
    UNKNOWN = "unknown"  # could not tell


# Named tuples, since defining a dataclass takes half a millisecond of every command.
class Observation(NamedTuple):
    id: str
    state: State
    value: Scalar = None
    evidence_ids: tuple[str, ...] = ()


class Capability(NamedTuple):
    id: str
    state: State
    evidence_ids: tuple[str, ...] = ()


class Qualification(NamedTuple):
    id: str
    status: str
    capability_ids: tuple[str, ...] = ()


class Finding(NamedTuple):
    id: str
    severity: str
    summary: str
    repair: str = ""
    capability_ids: tuple[str, ...] = ()
    evidence_ids: tuple[str, ...] = ()


class Evidence(NamedTuple):
    id: str
    summary: str
    details: tuple[tuple[str, Scalar], ...] = ()


class Provenance(NamedTuple):
    nemoclaw_version: str
    source_revision: str | None
    observed_at: str
    completed_at: datetime  # age counts from here, so that a slow probe is not born stale


@dataclass(frozen=True)
class Report:
    schema_version: str
    status: str
    exit_code: int
    mutated: bool
    provenance: Provenance
    observations: tuple[Observation, ...] = ()
    capabilities: tuple[Capability, ...] = ()
    qualifications: tuple[Qualification, ...] = ()
    findings: tuple[Finding, ...] = ()
    evidence: tuple[Evidence, ...] = ()

    def value(self, id: str) -> Scalar:
        """An observation's value when it is present, else None."""
        return self._values.get(id)

    def has(self, id: str) -> bool:
        """Whether a capability is present."""
        return any(each.id == id and each.state is State.PRESENT for each in self.capabilities)

    @cached_property
    def _values(self) -> Mapping[str, Scalar]:
        return {each.id: each.value for each in self.observations if each.state is State.PRESENT}

    def to_json(self) -> dict[str, object]:
        return {
            "schemaVersion": self.schema_version,
            "status": self.status,
            "exitCode": self.exit_code,
            "mutated": self.mutated,
            "provenance": _filled(
                nemoclawVersion=self.provenance.nemoclaw_version,
                sourceRevision=self.provenance.source_revision,
                observedAt=self.provenance.observed_at,
                completedAt=timestamp(self.provenance.completed_at),
            ),
            "observations": [
                _filled(id=o.id, state=o.state.value, value=o.value, evidenceIds=list(o.evidence_ids))
                for o in self.observations
            ],
            "capabilities": [
                _filled(id=c.id, state=c.state.value, evidenceIds=list(c.evidence_ids))
                for c in self.capabilities
            ],
            "qualifications": [
                _filled(id=q.id, status=q.status, capabilityIds=list(q.capability_ids))
                for q in self.qualifications
            ],
            "findings": [
                _filled(
                    id=f.id,
                    severity=f.severity,
                    summary=f.summary,
                    repair=f.repair or None,
                    capabilityIds=list(f.capability_ids),
                    evidenceIds=list(f.evidence_ids),
                )
                for f in self.findings
            ],
            "evidence": [
                _filled(id=e.id, summary=e.summary, details=dict(e.details) or None) for e in self.evidence
            ],
        }


def timestamp(moment: datetime) -> str:
    return moment.isoformat().replace("+00:00", "Z")


def printable(text: str, limit: int = 1024) -> str:
    """Outside text within the wire's bounds, with nothing left in it that a terminal would obey."""
    if text.isprintable():
        return text[:limit]
    return re.sub("[\0-\x1f\x7f-\x9f\ud800-\udfff]", lambda found: f"\\u{ord(found[0]):04x}", text)[:limit]


def _filled(**fields: object) -> dict[str, object]:
    return {key: value for key, value in fields.items() if value is not None and value != []}
