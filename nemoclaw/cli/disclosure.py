"""What an install would do, said before it does anything."""

from collections.abc import Iterator, Sequence
from typing import Any

from nemoclaw.cli import screen
from nemoclaw.cli.machine import headline
from nemoclaw.cli.session import named_problem
from nemoclaw.installer.preflight import Preflight
from nemoclaw.installer.proposal import Proposal
from nemoclaw.serving import advice, wording
from nemoclaw.serving.plan import THIS_MACHINE, Plan
from nemoclaw.serving.resolver import Selection
from nemoclaw.units import size

# Findings that say nothing to a plan without containers.
_CONTAINERS = ("host.docker.", "host.gpu.container_toolkit", "host.gpu.nvidia_runtime", "host.gpu.cdi")


def draw(selection: Selection, plan: Plan, proposal: Proposal | None, *, err: bool = False) -> None:
    nodes = selection.matcher.snapshot.nodes
    for node in nodes:
        name = f"{node.id}: " if len(nodes) > 1 else ""
        screen.paragraph(name + headline(node.report, node.gpu), "bold", err=err)
    screen.say(err=err)
    screen.rows(_rows(selection, plan, proposal), err=err)
    screen.say(err=err)


def as_json(selection: Selection, plan: Plan, proposal: Proposal | None, name: str) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "selection": {
            "preset": selection.preset.id,
            "recipe": selection.recipe.id,
            "backend": selection.adapter.backend,
            "model": selection.model,
            "source": selection.source,
            "evidence": selection.preset.spec.evidence,
        },
        "plan": plan,
        "planDigest": plan.digest,
        "notices": list(_notices(selection, plan, proposal)),
    }
    if proposal:
        found = proposal.preflight
        problems = [named_problem(it.as_json(), name) for it in found.problems]
        fields["preflight"] = {"downloads": found.downloads, "disks": found.disks, "problems": problems}
        fields["steps"] = [
            {"id": step.id, "title": step.title, "pending": step in found.pending} for step in proposal.steps
        ]
        fields["changes"] = list(_changes(proposal))
    return fields


def _rows(selection: Selection, plan: Plan, proposal: Proposal | None) -> Iterator[tuple[str, str]]:
    model, endpoint = selection.recipe.spec.model, plan.endpoint
    revision = f" @ {model.revision[:7]}" if model.revision else ""
    tools = " · tool calls" if endpoint.tool_calls else ""
    yield "Preset", f"{selection.preset.id} · {selection.source}"
    yield "Recipe", selection.recipe.id
    yield "Model", f"{selection.model}{revision} · {endpoint.context_tokens:,} tokens{tools}"
    yield "Engine", plan.about.engine
    if proposal:
        yield "Download", _downloads(proposal.preflight)
    elif model.download_bytes:
        yield "Download", f"{size(model.download_bytes)} for the model, and the engine"
    yield "Serves", f"{endpoint.url} · {_reach(plan)}"
    yield "Evidence", wording.EVIDENCE[selection.preset.spec.evidence]
    yield from _labelled("Changes", list(_changes(proposal)) if proposal else [])
    yield from (("Note", notice) for notice in _notices(selection, plan, proposal))


def _reach(plan: Plan) -> str:
    users = "every local user" if plan.about.reach == THIS_MACHINE else "whoever reaches it"
    key = "key required" if plan.endpoint.key else f"no key, so open to {users}"
    return f"{plan.about.reach} · {key}"


def _downloads(found: Preflight) -> str:
    sizes = {
        word: "size unknown" if count is None else size(count) for word, count in found.downloads.items()
    }
    parts = ", ".join(f"{word} {words}" for word, words in sizes.items())
    known = [count for count in found.downloads.values() if count is not None]
    total = f"{size(sum(known))} ({parts})" if len(known) == len(sizes) > 1 else parts or "nothing"
    several = len({disk.node for disk in found.disks}) > 1
    disks = (
        f"needs {size(disk.needed_bytes)} of {size(disk.free_bytes)} free on "
        + (f"{disk.node}:{disk.mount}" if several else disk.mount)
        for disk in found.disks
    )
    return " · ".join([total, *disks])


def _changes(proposal: Proposal) -> Iterator[str]:
    old, new = proposal.replaces, proposal.installation
    if old is None:
        return
    before, after = (
        {
            "preset": it.provenance.preset,
            "recipe": it.provenance.recipe,
            "model": it.provenance.model,
            "context": f"{it.plan.endpoint.context_tokens:,} tokens",
            "engine": it.plan.about.engine,
            "endpoint": it.plan.endpoint.url,
            "guard": f"on {it.intent.listen}" if it.intent.listen else "none",
            "certificate": it.plan.endpoint.certificate or "none",
            "served name": it.plan.endpoint.model,
            "nodes": ", ".join(node.node for node in it.plan.nodes),
            "GPU": it.plan.head.gpu or "none",
            "extra arguments": " ".join(it.intent.extra_arguments) or "none",
        }
        for it in (old, new)
    )
    differences = [f"{key}: {before[key]} -> {after[key]}" for key in before if before[key] != after[key]]
    yield from differences or ["the engine's settings"]


def _notices(selection: Selection, plan: Plan, proposal: Proposal | None) -> Iterator[str]:
    yield from plan.about.notices
    yield from advice.notices(selection)
    for finding in selection.report.findings:
        if finding.severity == "warning" and (plan.head.docker or not finding.id.startswith(_CONTAINERS)):
            yield f"{finding.summary} {finding.repair}".strip()
    if proposal is None:
        yield from filter(None, [plan.about.overflow])
        return
    yield from proposal.preflight.notices
    if proposal.replaces and not proposal.deployment.stopped and proposal.reloads:
        during = "downloads and loads" if proposal.downloads_during_outage else "loads"
        yield f"The endpoint is down while the new model {during}. If that fails, the old one comes back."


def _labelled(label: str, values: Sequence[str]) -> Iterator[tuple[str, str]]:
    return (("" if index else label, value) for index, value in enumerate(values))
