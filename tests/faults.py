"""Strikes a running install at a chosen step, told from its own events."""

import json


def strike(process, step, blow, when=lambda event: True):
    """Calls `blow` at the first event of `step` that `when` accepts, then lets the process end.

    `process` is a `nemoclaw ... --json` with piped text output. Returns all its events.
    """
    events, struck = [], False
    with process:
        for line in process.stdout:
            events.append(json.loads(line))
            if not struck and events[-1].get("step") == step and when(events[-1]):
                blow()
                struck = True
    assert struck, f"{step} never ran: {events[-1:]}"
    return events


def step_ids(plan):
    """Every step of a `plan --json` result, so that a new step joins the matrix by itself."""
    return [*(step["id"] for step in plan["steps"]), "verify"]
