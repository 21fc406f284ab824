"""What a selection passed over or left unused, for the disclosure."""

from collections.abc import Iterator

from msgspec import Struct

from nemoclaw.serving import wording
from nemoclaw.serving.matching import Match
from nemoclaw.serving.misses import nearest_miss
from nemoclaw.serving.resolver import Selection, repair_for
from nemoclaw.serving.specs import Catalog


class Missed(Struct, frozen=True):
    """A better preset that only a repair of the host stands in the way of."""

    preset: str
    reason: str
    repair: str


def missed_preset(selection: Selection) -> Missed | None:
    for match in _better(selection):
        if repair := repair_for(match, selection.matcher):
            return Missed(match.preset.id, wording.why_not(match, selection.matcher), repair)
    return None


def notices(selection: Selection) -> Iterator[str]:
    matcher = selection.matcher
    node = matcher.snapshot.controller
    if missed := missed_preset(selection):
        yield f"The better preset {missed.preset} {missed.reason}. {missed.repair}"
    if busy := next((match for match in _better(selection) if _lost_to_busy_memory(match, selection)), None):
        holders = f" Its memory is held by {node.gpu.holders}." if node.gpu and node.gpu.holders else ""
        yield f"The better preset {busy.preset.id} {wording.why_not(busy, matcher)}.{holders}"
    on_gpu = [match for match in _better(selection) if _needs_gpu(match)]
    if node.gpu and on_gpu and not (missed or busy or _needs_gpu(matcher.match(selection.preset))):
        nearest = nearest_miss(on_gpu)
        yield f"No GPU preset fits: {nearest.preset.id} {wording.why_not(nearest, matcher)}."
    if unused := [f"{gpu.index} ({wording.gpu_name(gpu)})" for gpu in node.other_gpus]:
        yield f"One GPU serves. Unused: {', '.join(unused)}."


def smaller_preset(catalog: Catalog, selection: Selection) -> str | None:
    """The next automatic preset of the same backend that fits, with another model."""
    chosen = selection.preset.spec
    smaller = [
        preset
        for preset in catalog.presets.values()
        if preset.spec.selection == "automatic"
        and preset.spec.plan.backend == chosen.plan.backend
        and preset.spec.priority < chosen.priority
        and preset.spec.plan.recipe_ref != chosen.plan.recipe_ref
        and selection.matcher.match(preset).fits
    ]
    return max(smaller, key=lambda preset: preset.spec.priority).id if smaller else None


def _better(selection: Selection) -> list[Match]:
    return [
        match for match in selection.matches if match.preset.spec.priority > selection.preset.spec.priority
    ]


def _needs_gpu(match: Match) -> bool:
    return any(verdict.entity and verdict.entity.id.startswith("host.gpu.") for verdict in match.verdicts)


def _lost_to_busy_memory(match: Match, selection: Selection) -> bool:
    node = selection.matcher.snapshot.controller
    installed = {
        "host.gpu.memory_available_bytes": node.of_gpu("memory_total").value,
        "host.memory.available_bytes": node.observed("host.memory.total_bytes").value,
    }
    return all(
        failure.entity
        and isinstance(failure.requirement.value, int)
        and failure.requirement.value <= (installed.get(failure.entity.id) or 0)
        for failure in match.failures
    )
