"""Collects the faults of a catalog's sources, so that one run reports them all."""

from collections.abc import Iterable
from difflib import get_close_matches

from nemoclaw.errors import Refused
from nemoclaw.serving.contracts import Problem


class Faults:
    def __init__(self) -> None:
        self._found: list[tuple[str, Problem]] = []

    def add(self, file: str, problems: Iterable[Problem]) -> bool:
        """Whether there were any."""
        new = [(file, problem) for problem in problems]
        self._found += new
        return bool(new)

    def raise_any(self) -> None:
        if found := list(dict.fromkeys(self._found)):
            raise Refused(
                "catalog_invalid",
                "\n".join(f"{file}: {it.field} {it.message}; {it.fix}." for file, it in found),
                "Correct these, then run `python -m nemoclaw.catalog` again.",
                {"faults": [{"file": file, "field": it.field} for file, it in found]},
            )


def unknown(field: str, what: str, name: str, known: Iterable[str]) -> Problem:
    return Problem(field, f"names the unknown {what} {name!r}", suggestion(name, known))


def suggestion(name: str, known: Iterable[str]) -> str:
    names = sorted(known)
    if nearest := get_close_matches(name, names, n=1):
        return f"write {nearest[0]} if that was meant"
    return f"use one of {', '.join(names)}" if names else "remove it"
