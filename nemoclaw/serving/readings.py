"""A three-state value, and the ways to combine several without turning unknown into anything else."""

from collections.abc import Callable, Iterable
from typing import Any

from nemoclaw.records import Record


class Reading(Record, frozen=True):
    state: str
    value: Any = None

    @property
    def present(self) -> bool:
        return self.state == "present"


ABSENT = Reading("absent")
UNKNOWN = Reading("unknown")


def reading(value: object) -> Reading:
    return UNKNOWN if value is None else Reading("present", value)


def combine(readings: Iterable[Reading], reduce: Callable[[list[Any]], object]) -> Reading:
    """Present only when every source is; unknown outranks absent."""
    sources = list(readings)
    if not sources or UNKNOWN in sources:
        return UNKNOWN
    if ABSENT in sources:
        return ABSENT
    return reading(reduce([source.value for source in sources]))
