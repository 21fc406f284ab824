"""Weighs failed requirements, so that a refusal leads with the nearest preset and its gravest lack."""

from collections.abc import Sequence
from enum import IntEnum

from nemoclaw.readiness.registry import FIXED
from nemoclaw.serving.matching import Match, Verdict

_BOUNDS = {"atLeast", "atMost"}


class Gravity(IntEnum):
    UNREAD = 0  # often only the consequence of another failure
    REPAIRABLE = 1
    BUSY = 2
    TOO_SMALL = 3
    LACKING = 4
    ANOTHER_MACHINE = 5


def nearest_miss(matches: Sequence[Match]) -> Match:
    """The first among equals, which is the one of highest priority."""
    return min(matches, key=_distance)


def gravest(match: Match) -> Verdict:
    return max(match.failures, key=_gravity)


def _distance(match: Match) -> tuple[int, Gravity, float]:
    # Lacks are not counted: one missing GPU fails as many requirements as a preset happens to have on it.
    gravities = [_gravity(failure) for failure in match.failures]
    return gravities.count(Gravity.ANOTHER_MACHINE), max(gravities), sum(map(_shortfall, match.failures))


def _gravity(failure: Verdict) -> Gravity:
    entity, found = failure.entity, failure.found
    if found.state == "unknown":
        return Gravity.UNREAD
    if failure.repairable:
        return Gravity.REPAIRABLE
    if found.present and (failure.requirement.readiness or failure.requirement).operator in _BOUNDS:
        return Gravity.BUSY if entity and entity.consumable else Gravity.TOO_SMALL
    if not entity or entity.id.startswith("host.platform.") or entity.max_age_seconds >= FIXED:
        return Gravity.ANOTHER_MACHINE
    return Gravity.LACKING


def _shortfall(failure: Verdict) -> float:
    """The missing share of a quantity; nothing for any other failure."""
    have, want = failure.found.value, (failure.requirement.readiness or failure.requirement).value
    if isinstance(have, int | float) and isinstance(want, int | float) and max(have, want) > 0:
        return abs(have - want) / max(have, want)
    return 0
