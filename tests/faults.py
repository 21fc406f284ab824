"""Strikes a running install at a chosen step, told from its own events."""

import json
import signal
from collections.abc import Callable
from dataclasses import dataclass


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
    ids = [step["id"] for step in plan["steps"]]
    return [*ids, "local/verify" if "/" in ids[0] else "verify"]


def _nothing(*_):
    pass


@dataclass(frozen=True)
class Fault:
    arm: Callable[[], object] = _nothing  # before the install
    blow: Callable[..., object] = _nothing  # gets the install's process when the step has started
    mend: Callable[[], object] = _nothing  # before `resume`
    at: str | None = None  # an earlier step whose start brings the blow
    code: str | None = None  # the error with which the step must fail
    status: int | None = None  # with which it ends an install that does not finish first


KILL = Fault(blow=lambda process: process.send_signal(signal.SIGKILL), status=-signal.SIGKILL)
CTRL_C = Fault(blow=lambda process: process.send_signal(signal.SIGINT), status=130)


def matrix(user, intent, fault_for):
    """Installs once for each step with `fault_for(step)` striking it, and resumes; None passes a step over.

    Yields each step while the same plan is serving again, for the caller to look for leftovers.
    """
    planned = user.json("plan", *intent).json
    expected, seen = set(), set()
    for step in step_ids(planned):
        if not (fault := fault_for(step)):
            continue
        # Downloads are made again only for the steps that would otherwise not run.
        done = {it["id"] for it in user.json("plan", *intent).json["steps"] if not it["pending"]}
        if done & {step, fault.at}:
            user.json("uninstall", "--purge", "--yes")
        fault.arm()
        process = user.popen("install", *intent, "--yes", "--json")
        events = strike(process, fault.at or step, lambda: fault.blow(process), _started)  # noqa: B023
        error = events[-1].get("error", {})
        assert error.get("code") != "internal_error", (step, error)
        if fault.code:
            failed = [event["step"] for event in events if event.get("event") == "failed"]
            assert (process.returncode, error.get("code"), failed[:1]) == (1, fault.code, [step]), error
        expected.add(fault.status)
        seen.add(process.returncode)
        fault.mend()
        served = user.json("resume", "--yes").json["deployment"]
        assert (served["healthy"], served["selection"]["planDigest"]) == (True, planned["planDigest"]), step
        yield step
        user.json("uninstall", "--yes")
    assert expected - {None} <= seen, "no blow landed"


def _started(event):
    return event.get("event") == "started"
