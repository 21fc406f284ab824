"""Says why no preset fits where the nodes or their rails are the reason, and what to do about them."""

from collections.abc import Sequence

from nemoclaw.serving import wording
from nemoclaw.serving.matching import Match, Matcher
from nemoclaw.serving.misses import gravest, nearest_miss
from nemoclaw.serving.specs import Catalog, Preset

_NODE_COUNT = "cluster.nodeCount"


def for_these_nodes(matches: Sequence[Match]) -> list[Match]:
    """With a peer named, a preset for one host is never the near miss."""
    return [match for match in matches if all(it.requirement.fact != _NODE_COUNT for it in match.failures)]


def unnamed_cluster(catalog: Catalog, matcher: Matcher) -> tuple[str, str]:
    """The message and hint for peers without a preset."""
    count = len(matcher.snapshot.nodes)
    enabled = [preset for preset in catalog.presets.values() if preset.spec.selection != "disabled"]
    matches = for_these_nodes([matcher.match(preset) for preset in enabled])
    if not matches:
        counts = " or ".join(map(str, sorted({_node_count(catalog, preset) for preset in enabled})))
        return f"No preset serves on {count} nodes.", f"Use {counts} nodes, this machine included."
    lead = f"No preset for {count} nodes is chosen automatically."
    if fitting := [match.preset.id for match in matches if match.fits]:
        return f"{lead} {fitting[0]} fits them.", f"Add --preset {fitting[0]}."
    nearest = nearest_miss(matches)
    repair = (
        cluster_repair(catalog, matcher, nearest)
        or "Run `nemoclaw plan --peer HOST` on the machines themselves."
    )
    message = f"{lead} The nearest, {nearest.preset.id}, {wording.why_not(nearest, matcher)}."
    return message, f"{repair} Then add --preset {nearest.preset.id}."


def cluster_repair(catalog: Catalog, matcher: Matcher, match: Match) -> str | None:
    requirement, peers = gravest(match).requirement, _node_count(catalog, match.preset) - 1
    if wanted := requirement.topology_qualification:
        artifact = matcher.snapshot.topologies.get(wanted.id)
        return artifact.repair if artifact else None
    if requirement.fact == _NODE_COUNT and peers:
        return f"Name {peers} other machine{'s' * (peers > 1)} with --peer."
    return None


def _node_count(catalog: Catalog, preset: Preset) -> int:
    return catalog.recipe_of(preset).spec.execution.node_count
