"""Puts verdicts into the user's words and units."""

from typing import Any

from nemoclaw.readiness.gpus import Gpu
from nemoclaw.serving.matching import Match, Matcher, Verdict
from nemoclaw.serving.misses import gravest
from nemoclaw.units import size

EVIDENCE = {
    "ran": "served for real by this project",
    "lab": "run by this project on stand-in hardware only",
    "pins": "published pins; not run on this hardware by this project",
}
_WANTED = {
    "atMost": "at most {}",
    "between": "{} to {}",
}
_STATES = {"absent": "there is none", "unknown": "that could not be read", "unqualified": "this is not one"}


def gpu_name(gpu: Gpu | None) -> str:
    name = (gpu.name if gpu else None) or "GPU"
    return name.removeprefix("NVIDIA ").removeprefix("GeForce ")


def wanted(verdict: Verdict, matcher: Matcher) -> str:
    requirement, entity = verdict.requirement, verdict.entity
    if topology := requirement.topology_qualification:
        return f"nodes that qualify as {topology.id}"
    if (readiness := requirement.readiness) and entity:
        if readiness.operator:
            least = "at least " if readiness.operator == "atLeast" else ""
            return f"{entity.label}: {least}{_operand(readiness.operator, readiness.value, entity.type)}"
        positive = readiness.state == "present" or readiness.status == "qualified"
        return entity.label if positive else f"a machine without {entity.label}"
    fact = matcher.facts[str(requirement.fact)]
    if requirement.operator is None:
        return f"{fact.path} to be {requirement.state}"
    return fact.needs.format(value=_operand(requirement.operator, requirement.value, fact.type))


def found(verdict: Verdict, matcher: Matcher) -> str:
    requirement, reading, snapshot = verdict.requirement, verdict.found, matcher.snapshot
    if requirement.topology_qualification:
        untried = "no peer was named" if len(snapshot.nodes) == 1 else "their rails were not tried"
        return " ".join(reading.value or ()) or (untried if reading.state == "absent" else reading.state)
    if reading.state in _STATES:
        words = _STATES[reading.state]
    elif requirement.fact:
        fact = matcher.facts[requirement.fact]
        template = "yes" if verdict.passed and fact.type == "boolean" else fact.found
        gpu = gpu_name(snapshot.controller.gpu) if len(snapshot.nodes) == 1 else "least GPU"
        words = template.format(value=_value(reading.value, fact.type), gpu=gpu)
    elif reading.value is None or reading.value is True:
        words = "it is there"
    else:
        words = f"found {_value(reading.value, verdict.entity.type if verdict.entity else None)}"
    return f"{words} on {verdict.node}" if verdict.node and len(snapshot.nodes) > 1 else words


def why_not(match: Match, matcher: Matcher) -> str:
    verdict = gravest(match)
    return f"needs {wanted(verdict, matcher)}; {found(verdict, matcher).removesuffix('.')}"


def _operand(operator: str, operand: Any, value_type: str | None) -> str:
    items = list(dict.fromkeys(operand)) if isinstance(operand, tuple) else [operand]
    words = [_value(item, value_type) for item in items]
    if operator in _WANTED and (operator, len(words)) != ("between", 1):
        return _WANTED[operator].format(*words)
    return (" and " if operator == "containsAll" else " or ").join(words)


def _value(value: Any, value_type: str | None) -> str:
    if isinstance(value, tuple):
        return ", ".join(_value(item, value_type) for item in dict.fromkeys(value))
    if value_type == "bytes":
        return size(value)
    if value_type == "capability":
        return f"{value // 10}.{value % 10}"
    return f"{value:,}" if value_type == "number" else str(value)
