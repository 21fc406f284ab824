"""A report while it is being filled in: whatever no probe states stays unknown."""

from nemoclaw.readiness.findings import FINDINGS
from nemoclaw.readiness.registry import ENTITIES
from nemoclaw.readiness.report import (
    EXIT_CODES,
    SCHEMA_VERSION,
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

_STATES = {True: State.PRESENT, False: State.ABSENT, None: State.UNKNOWN}
_STATUSES = {True: "qualified", False: "unqualified", None: "unknown"}
# What every engine depends on. Any other unknown fails only the presets that need it.
_VITAL = ("host.platform.supported", "host.gpu.driver_healthy")


class Draft:
    def __init__(self) -> None:
        self._observations: dict[str, Scalar] = {id: None for kind, id in ENTITIES if kind == "observation"}
        self._capabilities: dict[str, bool | None] = {
            id: None for kind, id in ENTITIES if kind == "capability"
        }
        self._qualifications: list[Qualification] = []
        self._findings: list[Finding] = []
        self._evidence: list[Evidence] = []

    def observe(self, id: str, value: Scalar) -> None:
        """None is unknown; False and State.ABSENT are absent."""
        self._observations[id] = value

    def capability(self, id: str, present: bool | None) -> None:
        self._capabilities[id] = present

    def qualify(self, id: str, qualified: bool | None, *capability_ids: str) -> None:
        self._qualifications.append(Qualification(id, _STATUSES[qualified], capability_ids))

    def find(self, id: str, /, **words: object) -> None:
        severity, summary, repair, capability_ids = FINDINGS[id]
        summary, repair = printable(summary.format(**words), 512), printable(repair.format(**words))
        self._findings.append(Finding(id, severity, summary, repair, capability_ids))

    def evidence(self, id: str, summary: str, details: dict[str, str]) -> None:
        stated = tuple((key, printable(value)) for key, value in details.items() if value)
        self._evidence.append(Evidence(id, summary, stated))

    def finish(self, provenance: Provenance) -> Report:
        if any(finding.severity == "blocking" for finding in self._findings):
            status = "incompatible"
        else:
            status = "supported" if all(self._capabilities[id] for id in _VITAL) else "inconclusive"
        return Report(
            schema_version=SCHEMA_VERSION,
            status=status,
            exit_code=EXIT_CODES[status],
            mutated=False,
            provenance=provenance,
            observations=tuple(_observation(id, value) for id, value in self._observations.items()),
            capabilities=tuple(Capability(id, _STATES[held]) for id, held in self._capabilities.items()),
            qualifications=tuple(self._qualifications),
            findings=tuple(self._findings),
            evidence=tuple(self._evidence),
        )


def all_of(*conditions: bool | None) -> bool | None:
    """Three-valued `and`: a known failure outweighs an unknown."""
    if False in conditions:
        return False
    return None if None in conditions else True


def _observation(id: str, value: Scalar) -> Observation:
    if value is None:
        return Observation(id, State.UNKNOWN)
    if value is State.ABSENT:
        return Observation(id, State.ABSENT)
    if value is False:
        return Observation(id, State.ABSENT, False)
    return Observation(id, State.PRESENT, printable(value) if isinstance(value, str) else value)
