"""A peer's readiness report. What is imported here is compiled once there, not in each probe's fork."""

import pynvml  # noqa: F401

from nemoclaw.readiness.producer import produce_report


def report() -> dict[str, object]:
    return produce_report().to_json()
