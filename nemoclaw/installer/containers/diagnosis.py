"""Reads an engine's log by its own tables: what it is doing, and why it died."""

import re
from collections.abc import Mapping, Sequence

from msgspec import Struct

LOOK_AT_LOG = "See `nemoclaw logs`."
_LONGEST_CAUSE = 500


class Cause(Struct, frozen=True):
    pattern: str
    code: str
    remedy: str


class Engine(Struct, frozen=True, kw_only=True):
    """What the shared container steps need to know of one engine. Patterns are regular expressions."""

    title: str
    phases: Mapping[str, str]  # the words for what it is doing after a line
    causes: Sequence[Cause]
    error: str  # any other line that may be the cause
    generic: str  # the closing lines that never are
    requests_metric: str  # how many requests it is working on
    tokens_metric: str  # counters that rise while it does
    fixed_share: bool  # whether it holds just the GPU memory that the plan names

    def phase(self, lines: Sequence[str]) -> str | None:
        latest_first = ((line, *phase) for line in reversed(lines) for phase in self.phases.items())
        return next((words for line, pattern, words in latest_first if re.search(pattern, line)), None)

    def cause(self, lines: Sequence[str]) -> tuple[Cause | None, str]:
        """The first error that the table knows, else the first of any kind, with its line."""
        for line in lines:
            for cause in self.causes:
                if re.search(cause.pattern, line):
                    return cause, line.strip()[:_LONGEST_CAUSE]
        errors = (line for line in lines if re.search(self.error, line) and not re.search(self.generic, line))
        return None, next(errors, "").strip()[:_LONGEST_CAUSE]
