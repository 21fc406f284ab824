"""Seeded properties of selection, over random machines and intents against the shipped catalog."""

import dataclasses
import random

import pytest
from msgspec.structs import replace

from nemoclaw.catalog.loader import load_catalog
from nemoclaw.errors import NemoclawError
from nemoclaw.readiness.registry import ENTITIES
from nemoclaw.readiness.report import Evidence, State
from nemoclaw.serving.facts import FACTS
from nemoclaw.serving.intent import Intent
from nemoclaw.serving.resolver import matcher_for
from tests.serving.support import (
    DOCKER,
    GB,
    LAPTOP,
    RTX_4090,
    SPARK,
    asking,
    changed,
    entity,
    fact,
    finding,
    preset,
    report_of,
    select,
    survey,
)

CATALOG = load_catalog()
ROUNDS = 40
seeded = pytest.mark.parametrize("seed", range(5))


def any_host(dice):
    readings = {"memory.available_bytes": dice.choice([1, 4, 16, 400]) * GB}
    if dice.random() < 0.15:
        return changed(LAPTOP, readings)
    base = dice.choice(
        [RTX_4090, SPARK, changed(SPARK, {"platform.dgx_spark": False, "platform.dgx_station": True})]
    )
    readings["gpu.driver_version"] = dice.choice(["535.1", "570.133.07", *["580.95.05"] * 6])
    readings[f"docker.{dice.choice(DOCKER)}"] = dice.choice([False, None, *[True] * 6])
    total = dice.choice([8, 16, 25, 48, 62, 96, 130, 269]) * GB
    free = int(total * dice.choice([0.1, 0.5, 0.98, 0.98]))
    return changed(base, readings, total=total, free=free, compute_capability=dice.choice([86, 89, 121, 121]))


def any_choices(dice):
    """Mostly true of one preset, so that many of them can be met."""
    options = {}
    for kind in dice.sample(["preset", "backend", "model", "recipe", "alias"], dice.choice([0, 1, 1, 1, 2])):
        chosen = dice.choice(list(CATALOG.presets.values()))
        options[kind] = dice.choice(names_of(chosen)[kind] or ["express"])
    return options


def names_of(chosen):
    model, plan = CATALOG.recipe_of(chosen).spec.model, chosen.spec.plan
    return {
        "preset": [chosen.id],
        "backend": [plan.backend],
        "model": [name for name in (model.id, model.served_name, *model.slugs) if name],
        "recipe": [plan.recipe_ref],
        "alias": list(chosen.spec.aliases),
    }


def outcome(report, options, catalog=CATALOG):
    try:
        return select(report, asking(**options), catalog).preset.id
    except NemoclawError as error:
        return error.code


def shuffled(dice, items):
    return tuple(dice.sample(list(items), len(items)))


def reworded(dice, it):
    words = dice.choice(list(CATALOG.presets))
    requirements = replace(it.spec.requirements, all=shuffled(dice, it.spec.requirements.all))
    spec = replace(it.spec, evidence=dice.choice(["ran", "lab", "pins"]), requirements=requirements)
    return replace(it, metadata=replace(it.metadata, display_name=words, description=words), spec=spec)


@seeded
def test_order_names_evidence_and_finding_text_never_change_a_selection(seed):
    dice, seen = random.Random(seed), set()
    for _ in range(ROUNDS):
        report, options = report_of(any_host(dice)), any_choices(dice)
        presets = {it.id: reworded(dice, it) for it in shuffled(dice, CATALOG.presets.values())}
        catalog = replace(CATALOG, presets=presets, recipes=dict(shuffled(dice, CATALOG.recipes.items())))
        prose = dice.choice(["fatal: no GPU", "DGX Spark qualified", "host.docker.available present"])
        noisy = dataclasses.replace(
            report,
            observations=shuffled(dice, report.observations),
            capabilities=shuffled(dice, report.capabilities),
            findings=(finding("warning", prose, prose, ("host.docker.available",)),),
            evidence=(Evidence("host.example", prose, (("host.platform.dgx_spark", True),)),),
        )
        seen.add(expected := outcome(report, options))
        assert outcome(noisy, options, catalog) == expected
    assert len(seen & set(CATALOG.presets)) >= 4


def every_bare_requirement():
    for state, status in (("present", "qualified"), ("absent", "unqualified")):
        yield from (fact(path, state=state) for path in FACTS)
        for kind, name in ENTITIES:
            wanted = {"status": status} if kind == "qualification" else {"state": state}
            yield entity(kind, name.removeprefix("host."), **wanted)


@seeded
def test_turning_a_fact_unknown_never_makes_a_requirement_pass(seed):
    dice, lost = random.Random(seed), 0
    presets = [*CATALOG.presets.values(), preset("everything", *every_bare_requirement())]

    def passing(report):
        matcher = matcher_for(survey(report), Intent())
        return {it.requirement for each in presets for it in matcher.match(each).verdicts if it.passed}

    def blurred(items, **unknown):
        return tuple(it._replace(**unknown) if dice.random() < 0.15 else it for it in items)

    for _ in range(ROUNDS):
        report = report_of(any_host(dice))
        vaguer = dataclasses.replace(
            report,
            observations=blurred(report.observations, state=State.UNKNOWN, value=None),
            capabilities=blurred(report.capabilities, state=State.UNKNOWN),
            qualifications=blurred(report.qualifications, status="unknown"),
        )
        before, after = passing(report), passing(vaguer)
        assert after - before == set()
        lost += len(before - after)
    assert lost


@seeded
def test_explicit_intent_is_met_or_refused_but_never_replaced(seed):
    dice, met = random.Random(seed), 0
    for _ in range(ROUNDS * 3):
        options = any_choices(dice)
        if chosen := CATALOG.presets.get(outcome(report_of(any_host(dice)), options)):
            if "model" in options and options.get("alias") == "express":
                del options["alias"]  # express stands for the default model, so a named one takes its place
            names = names_of(chosen)
            assert all(value in (names[kind] or [value]) for kind, value in options.items())
            assert chosen.spec.selection != "disabled"
            met += bool(options)
    assert met >= 10
