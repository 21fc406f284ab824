"""What a selection rested on, as its report and the state file both record it."""

from nemoclaw.records import Record


class ReportSource(Record, frozen=True):
    node_id: str
    schema_version: str
    report_digest: str
    observed_at: str
    source_revision: str | None
    nemoclaw_version: str


class TopologySummary(Record, frozen=True):
    id: str
    schema_version: int
    status: str
    subject: tuple[str, ...]
    subject_digest: str
    output_digest: str
