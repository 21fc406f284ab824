"""Asks every node about its rails, all at once and in two rounds, and has the answers judged."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from nemoclaw.errors import Refused
from nemoclaw.installer.node import Node
from nemoclaw.installer.parallel import side_by_side
from nemoclaw.installer.state import Installation
from nemoclaw.readiness.fabric import read_fabric, try_links
from nemoclaw.serving.intent import Intent
from nemoclaw.serving.materializers.vllm_cluster import cluster_of
from nemoclaw.serving.plan import Plan
from nemoclaw.serving.resolver import matcher_for
from nemoclaw.serving.snapshot import subject_digest
from nemoclaw.serving.survey import Survey
from nemoclaw.serving.topologies.changes import changes
from nemoclaw.serving.topologies.cluster import Cluster
from nemoclaw.serving.topologies.judging import QUALIFICATIONS, Verdict, artifact_of, judge_links, judge_ports
from nemoclaw.serving.topologies.links import Link
from nemoclaw.serving.topologies.observed import Attempt, NodeFabric

Answer = TypeVar("Answer")

_FRESH_SECONDS = 5
_qualified_at: dict[Cluster, float] = {}

_REPLAN = (
    "Run `nemoclaw install`: it keeps your choices, reuses every download, and plans for them as they are."
)


def qualify(survey: Survey, nodes: Mapping[str, Node], intent: Intent) -> Survey:
    """Adds an artifact for each qualification of this many nodes."""
    machines = matcher_for(survey, intent).snapshot.nodes
    ids = [id for id, it in QUALIFICATIONS.items() if it.node_count == len(machines)]
    verdicts = _examine(ids, {machine.id: nodes[machine.id] for machine in machines}) if ids else []
    return replace(survey, topologies=tuple(artifact_of(verdict, machines) for verdict in verdicts))


def qualify_again(saved: Installation, survey: Survey, nodes: Mapping[str, Node]) -> Survey:
    """A saved plan runs only on the machines and the rails that it was made for."""
    machines = matcher_for(survey, saved.intent).snapshot.nodes
    if any(it.subject_digest != subject_digest(machines) for it in saved.provenance.topology_qualifications):
        pairs = zip(saved.plan.nodes, machines, strict=True)
        others = [then.node for then, now in pairs if then.gpu != now.of_gpu("uuid").value]
        how = f"{' and '.join(others)} has another GPU" if others else "a host key or a set of GPUs differs"
        raise Refused(
            "cluster_changed", f"These are not the machines that the plan was made for: {how}.", _REPLAN
        )
    return replace(survey, topologies=(artifact_of(_as_planned(saved.plan, nodes), machines),))


def confirm_rails(plan: Plan, nodes: Mapping[str, Node]) -> None:
    """For the moment of a launch: a download may have taken hours, or the plan be an older one."""
    then = _qualified_at.get(cluster_of(plan))
    if then is None or time.monotonic() - then > _FRESH_SECONDS:
        _as_planned(plan, nodes)


def _as_planned(plan: Plan, nodes: Mapping[str, Node]) -> Verdict:
    """With a GID index or an MTU that has moved, NCCL does not fail: it hangs."""
    planned = cluster_of(plan)
    (verdict,) = _examine([planned.qualification], {it.node: nodes[it.node] for it in planned.members})
    if verdict.cluster is None:
        message = f"The nodes no longer qualify as {verdict.id}. {' '.join(verdict.problems)}"
        raise Refused("topology_unqualified", message, verdict.faults[0].repair)
    if moved := "; ".join(changes(planned, verdict.cluster)):
        raise Refused(
            "topology_changed", f"The rails have changed since the plan was made: {moved}.", _REPLAN
        )
    return verdict


def fabric_of(node: Node) -> NodeFabric:
    return _ask(node, NodeFabric, read_fabric)


def _examine(ids: Sequence[str], nodes: Mapping[str, Node]) -> list[Verdict]:
    fabrics = dict(zip(nodes, side_by_side(fabric_of, nodes.values()), strict=True))
    verdicts = [judge_ports(id, fabrics) for id in ids]
    links: dict[str, list[Link]] = {}
    for verdict in verdicts:
        for link in verdict.links:
            links.setdefault(link.node, []).append(link)

    def attempt(name: str) -> dict[Link, Attempt]:
        ends = [[link.near.netdev, link.near.address, link.far.address] for link in links[name]]
        return dict(zip(links[name], _ask(nodes[name], list[Attempt], try_links, ends), strict=True))

    attempts = {link: found for answers in side_by_side(attempt, links) for link, found in answers.items()}
    verdicts = [judge_links(verdict, attempts) for verdict in verdicts]
    _qualified_at.update({it.cluster: time.monotonic() for it in verdicts if it.cluster})
    return verdicts


def _ask(node: Node, shape: type[Answer], function: Callable[..., Any], *arguments: object) -> Answer:
    try:
        return msgspec.convert(node.call(function, *arguments), shape)
    except msgspec.ValidationError as error:
        raise Refused(
            "fabric_unreadable",
            f"What {node.id} says of its RDMA ports cannot be used: {error}.",
            "Give its ports names of letters, digits, dots, dashes and underscores only.",
        ) from error
