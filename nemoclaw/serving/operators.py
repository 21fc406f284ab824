"""The comparisons that a requirement may make."""

from collections.abc import Callable
from typing import Any

from nemoclaw.serving.versions import ordered

SCALAR: dict[str, Callable[[Any, Any], bool]] = {
    "equals": lambda found, wanted: found == wanted,
    "oneOf": lambda found, wanted: found in wanted,
    "atLeast": lambda found, wanted: found >= wanted,
    "atMost": lambda found, wanted: found <= wanted,
    "between": lambda found, wanted: wanted[0] <= found <= wanted[1],
}
COLLECTION: dict[str, Callable[[Any, Any], bool]] = {
    "allEqual": lambda found, wanted: all(item == wanted for item in found),
    "contains": lambda found, wanted: wanted in found,
    "containsAll": lambda found, wanted: all(item in found for item in wanted),
}
ORDERING = frozenset({"atLeast", "atMost", "between"})
TAKES_A_LIST = frozenset({"oneOf", "between", "containsAll"})
ORDERED_TYPES = frozenset({"number", "bytes", "capability", "version"})


def holds(operator: str, found: Any, wanted: Any, value_type: str | None) -> bool:
    if value_type == "version":
        found = ordered(found)
        wanted = tuple(map(ordered, wanted)) if operator in TAKES_A_LIST else ordered(wanted)
        if found is None:
            return False
    return (SCALAR.get(operator) or COLLECTION[operator])(found, wanted)
