"""Draws why each candidate passed or failed."""

from collections.abc import Iterable

from nemoclaw.cli import screen
from nemoclaw.serving.diagnostics import RequirementResult, SelectionReport


def draw_candidates(report: SelectionReport) -> None:
    chosen = report.selected.preset if report.selected else None
    for candidate in report.candidates:
        verdict = "chosen" if candidate.preset == chosen else "fits" if candidate.fits else "does not fit"
        screen.paragraph(f"{candidate.preset} · priority {candidate.priority} · {verdict}", "bold")
        draw_requirements(candidate.requirements)
        screen.say()


def draw_requirements(results: Iterable[RequirementResult]) -> None:
    for result in results:
        words = f"{'pass' if result.passed else 'FAIL'}  needs {result.wanted}; {result.found}"
        screen.paragraph(words, "dim" if result.passed else "red", indent=2)
