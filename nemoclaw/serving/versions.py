"""Dotted versions as ordered values."""

import re


def ordered(version: object) -> tuple[int, ...] | None:
    """580.65.06 as (580, 65, 6); missing parts count as zero, and what is no version is None."""
    match = re.fullmatch(r"v?([0-9]{1,9}(?:\.[0-9]{1,9}){0,7})(?:[-+].*)?", str(version))
    if not match:
        return None
    parts = [int(part) for part in match[1].split(".")]
    return (*parts, *[0] * (8 - len(parts)))


def at_least(version: object, least: str | None) -> bool:
    found = ordered(version)
    return found is not None and found >= (ordered(least) or ())
