"""Probes the nodes, and tells the resolver what the deployment already holds on them."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from nemoclaw.errors import NemoclawError, Refused
from nemoclaw.installer import state
from nemoclaw.installer.folders import Home, home_of
from nemoclaw.installer.node import Node, connect
from nemoclaw.installer.opening import open_installation
from nemoclaw.installer.parallel import side_by_side
from nemoclaw.installer.probing import probe
from nemoclaw.installer.state import Deployment, Installation
from nemoclaw.installer.steps.step import Holding, Step
from nemoclaw.readiness.report import Report
from nemoclaw.serving.survey import Held, Survey, SurveyedNode


class Surveyed(Struct, frozen=True):
    survey: Survey
    held: dict[str, Holding]  # by node
    reports: dict[str, Report]


def survey(
    nodes: Mapping[str, Node], home: Home, deployment: Deployment, engine_path: str | None = None
) -> Surveyed:
    reports = probe(nodes, engine_path)
    by_node = {name: report for name, (report, _) in zip(nodes, reports, strict=True)}
    held: dict[str, Holding] = {}
    gpus: dict[str, str | None] = {}
    running = None
    for installation in filter(None, (deployment.pending, deployment.current)):
        holdings = _holdings(open_installation(installation, home, nodes, by_node).steps)
        if any(it.gpu_bytes or it.system_bytes for it in holdings.values()):
            running = installation.provenance.preset
        gpus |= {node.node: node.gpu for node in installation.plan.nodes}
        held = {name: _together([it, held.get(name, Holding())]) for name, it in (held | holdings).items()}
    head = next(iter(nodes))
    if len(nodes) == 2 and by_node[head].has("host.platform.dgx_station"):
        from nemoclaw.installer.adapters.legacy import legacy_holding

        if legacy := legacy_holding(nodes[head], by_node[head]):
            gpus[head], held[head] = legacy[0], _together([legacy[1], held.get(head, Holding())])
    surveyed: list[SurveyedNode] = []
    for name, (report, ended) in zip(nodes, reports, strict=True):
        holding = held.get(name, Holding())
        surveyed.append(
            SurveyedNode(
                id=name,
                report=report,
                age_seconds=time.monotonic() - ended,
                group="workers" if surveyed else "head",
                host_key=nodes[name].host_key,
                held=Held(gpus.get(name), holding.gpu_bytes, holding.system_bytes),
            )
        )
    return Surveyed(Survey(tuple(surveyed), running_preset=running), held, by_node)


def engine_path_for(asked: str | None, saved: Installation | None) -> str | None:
    """An installed engine is kept, though its ZIP be deleted or PATH be another."""
    kept = saved.plan.engine_path if saved and asked == saved.intent.engine_path else None
    return kept if kept and Path(kept).is_dir() else asked


def engine_path_here(asked: str | None) -> str | None:
    """Unless one is asked for, that of the default deployment."""
    saved = _default_deployment().current
    return engine_path_for(saved.intent.engine_path, saved) if saved and not asked else asked


def survey_here(engine_path: str | None = None) -> Survey:
    """This machine alone, as an install under the default name would see it."""
    deployment = _default_deployment()
    local = not any(each.intent.peers for each in deployment.installations)
    held = deployment if local else state.EMPTY
    return survey(connect(()), home_of("default"), held, engine_path_here(engine_path)).survey


def _default_deployment() -> Deployment:
    try:
        return state.load(home_of("default"))
    except Refused:
        return state.EMPTY


def _holdings(planned: Sequence[Step]) -> dict[str, Holding]:
    steps = [step for step in planned if step.occupies]
    by_node: dict[str, list[Holding]] = {}
    for step, holding in zip(steps, side_by_side(_holding, steps), strict=True):
        by_node.setdefault(step.node.id, []).append(holding)
    return {name: _together(holdings) for name, holdings in by_node.items()}


def _holding(step: Step) -> Holding:
    try:
        return step.holding()
    except NemoclawError:
        return Holding()  # what cannot be seen is not credited


def _together(holdings: Sequence[Holding]) -> Holding:
    """One model is in memory at a time, though two plans may both know it as theirs."""
    return Holding(
        ports=tuple(port for it in holdings for port in it.ports),
        gpu_bytes=max(it.gpu_bytes for it in holdings),
        system_bytes=max(it.system_bytes for it in holdings),
    )
