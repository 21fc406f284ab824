"""Chooses one preset for a survey and an intent: rules 1 to 16 of the resolver.

Rules 17 and 18, the overrides and the check of the whole plan, are in `materialize`.
"""

from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from nemoclaw.errors import Refused
from nemoclaw.readiness.report import Finding
from nemoclaw.records import to_json
from nemoclaw.serving import wording
from nemoclaw.serving.admission import admit
from nemoclaw.serving.artifacts import check_artifacts
from nemoclaw.serving.bindings import bind, topology_references
from nemoclaw.serving.candidates import candidates, unlisted_model
from nemoclaw.serving.cluster_refusals import cluster_repair, for_these_nodes, unnamed_cluster
from nemoclaw.serving.contracts import Adapter, Registry
from nemoclaw.serving.diagnostics import Selected, SelectionReport, selection_report
from nemoclaw.serving.extra_arguments import refuse_secrets
from nemoclaw.serving.intent import Intent
from nemoclaw.serving.matching import Match, Matcher
from nemoclaw.serving.misses import nearest_miss
from nemoclaw.serving.registry import REGISTRY
from nemoclaw.serving.snapshot import build_snapshot
from nemoclaw.serving.specs import CATALOG_SCHEMA_VERSION, Catalog, Preset, Recipe
from nemoclaw.serving.survey import Survey


class Selection(Struct, frozen=True):
    preset: Preset
    recipe: Recipe
    adapter: Adapter
    model: str
    source: Literal["explicit", "automatic"]
    bindings: dict[str, Any]
    matcher: Matcher
    matches: tuple[Match, ...]  # every candidate, the highest priority first
    report: SelectionReport


def matcher_for(survey: Survey, intent: Intent, registry: Registry = REGISTRY) -> Matcher:
    admit(survey.nodes)
    snapshot = build_snapshot(survey, intent)
    check_artifacts(snapshot, registry.topologies)
    # A model in the memory of one GPU says nothing about the room on another.
    pairs = zip(survey.nodes, snapshot.nodes, strict=True)
    stays = all(surveyed.held.gpu in {None, node.of_gpu("uuid").value} for surveyed, node in pairs)
    return Matcher(snapshot, registry.facts, survey.running_preset if stays else None)


def resolve(
    catalog: Catalog,
    survey: Survey,
    intent: Intent,
    registry: Registry = REGISTRY,
    kept: Preset | None = None,
) -> Selection:
    """`kept` is a deployment's present preset, where nothing asks for a new choice."""
    if catalog.schema_version != CATALOG_SCHEMA_VERSION:
        raise Refused(
            "catalog_unsupported",
            f"The catalog has schema version {catalog.schema_version}, not {CATALOG_SCHEMA_VERSION}.",
            "Install nemoclaw again.",
        )
    refuse_secrets(intent.extra_arguments)  # before the report repeats them
    matcher = matcher_for(survey, intent, registry)
    presets = [kept] if kept else candidates(catalog, intent)
    matches = tuple(map(matcher.match, sorted(presets, key=lambda preset: -preset.spec.priority)))
    preset = _winner(catalog, matcher, matches)
    recipe = catalog.recipe_of(preset)
    execution = recipe.spec.execution
    bindings = bind(preset, recipe, matcher)
    unlisted = unlisted_model(catalog, preset, intent)
    overrides = to_json(replace(intent, choices=())) | ({"model": unlisted} if unlisted else {})
    shown = bindings | topology_references(preset)
    selected = Selected(
        preset.id, recipe.id, execution.materializer_ref, execution.lifecycle_ref, shown, overrides
    )
    return Selection(
        preset=preset,
        recipe=recipe,
        adapter=registry.adapters[execution.materializer_ref],
        model=str(unlisted or recipe.spec.model.id),
        source="explicit" if intent.explicit else "automatic",
        bindings=bindings,
        matcher=matcher,
        matches=matches,
        report=selection_report(catalog, matcher, matches, selected),
    )


def _winner(catalog: Catalog, matcher: Matcher, matches: Sequence[Match]) -> Preset:
    fitting = [match.preset for match in matches if match.fits]
    tied = [preset for preset in fitting if preset.spec.priority == fitting[0].spec.priority]
    if len(tied) == 1:
        return tied[0]
    details = {"diagnostics": selection_report(catalog, matcher, matches, None)}
    if tied:
        raise Refused(
            "ambiguous_selection",
            f"{' and '.join(preset.id for preset in tied)} fit equally, at priority {tied[0].spec.priority}.",
            "Name one with --preset.",
            details,
        )
    sized = for_these_nodes(matches)
    if not sized and matcher.snapshot.nodes[1:] and not matcher.snapshot.intent.explicit:
        raise Refused("no_preset_fits", *unnamed_cluster(catalog, matcher), details)
    nearest = nearest_miss(sized or matches)
    cause = "".join(f" {finding.summary}" for finding in _findings_behind(nearest, matcher)[:1])
    lead = "" if len(matches) == 1 else "No preset fits. The nearest: "
    raise Refused(
        "no_preset_fits",
        f"{lead}{nearest.preset.id} {wording.why_not(nearest, matcher)}.{cause}",
        repair_for(nearest, matcher)
        or cluster_repair(catalog, matcher, nearest)
        or _what_fits(catalog, matcher),
        details,
    )


def repair_for(match: Match, matcher: Matcher) -> str | None:
    """The repair that readiness gives for something that this preset lacks."""
    return next((finding.repair for finding in _findings_behind(match, matcher)), None)


def _findings_behind(match: Match, matcher: Matcher) -> list[Finding]:
    """None unless mending them could make it fit."""
    lacking = {failure.entity.id for failure in match.failures if failure.entity}
    findings = (finding for node in matcher.snapshot.nodes for finding in node.report.findings)
    mendable = all(failure.repairable for failure in match.failures)
    return [it for it in findings if mendable and it.repair and lacking & set(it.capability_ids)]


def fitting_presets(catalog: Catalog, matcher: Matcher) -> list[Preset]:
    """Those that could be named as they are, the best first."""
    fitting = [
        preset
        for preset in catalog.presets.values()
        if preset.spec.selection != "disabled"
        and catalog.recipe_of(preset).spec.model.id
        and matcher.match(preset).fits
    ]
    return sorted(fitting, key=lambda it: (it.spec.selection != "automatic", -it.spec.priority, it.id))


def best_fitting(catalog: Catalog, matcher: Matcher) -> Preset | None:
    return next(iter(fitting_presets(catalog, matcher)), None)


def _what_fits(catalog: Catalog, matcher: Matcher) -> str:
    best = best_fitting(catalog, matcher)
    if best is None:
        return "`nemoclaw plan --explain` shows what each preset needs."
    return f"--preset {best.id} fits here; `nemoclaw presets` shows the others."
