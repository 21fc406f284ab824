"""The steps of a plan whose services are containers, and what the adapters of such engines share."""

import re
import time
from collections.abc import Sequence
from graphlib import TopologicalSorter
from typing import Any

from nemoclaw.errors import Failed
from nemoclaw.installer import local_http
from nemoclaw.installer.adapters.adapter import LifecycleAdapter
from nemoclaw.installer.containers.diagnosis import Engine
from nemoclaw.installer.containers.preparing import CheckGpu, InstallComponents, PullImage
from nemoclaw.installer.containers.service import RunContainer
from nemoclaw.installer.steps.step import Context, Step
from nemoclaw.installer.steps.waiting import AwaitEngine
from nemoclaw.installer.steps.weights import FetchWeights
from nemoclaw.serving.plan import Components, Container, Image, NodePlan, Weights

_BUSY_SAMPLE_SECONDS, _BUSY_SAMPLES = 0.5, 10


def container_steps(context: Context, engine: Engine, after: Sequence[Step]) -> list[Step]:
    """`after`, every node's image, GPU check, components and containers, and the wait for the head.

    No container starts before all nodes are prepared, since a rank waits only minutes for the others.
    """
    nodes = {node.node: node for node in context.plan.nodes}
    fetches = [step for step in after if isinstance(step, FetchWeights)]
    prepared = [*(step for node in nodes.values() for step in _preparation(context, node, fetches)), *after]
    order = {name: {it for spec in _containers(node) for it in spec.after} for name, node in nodes.items()}
    started: dict[str, list[RunContainer]] = {}
    for name in TopologicalSorter(order).static_order():
        started[name] = [
            RunContainer(
                context,
                nodes[name],
                spec,
                engine,
                [*prepared, *(step for other in spec.after for step in started[other])],
            )
            for spec in _containers(nodes[name])
        ]
    head_first = [step for name in nodes for step in started[name]]
    in_order = [step for steps in started.values() for step in steps]
    return [*prepared, *in_order, AwaitEngine(context, "/health", head_first)]


def _preparation(context: Context, node: NodePlan, fetches: Sequence[Step]) -> list[Step]:
    images = [PullImage(context, node, it) for it in node.artifacts if isinstance(it, Image)]
    return [
        *images,
        *(CheckGpu(context, node, spec, images, fetches) for spec in _containers(node)[:1] if spec.gpus),
        *(
            InstallComponents(context, node, it, images)
            for it in node.artifacts
            if isinstance(it, Components)
        ),
    ]


def _containers(node: NodePlan) -> list[Container]:
    return [service for service in node.services if isinstance(service, Container)]


class ContainerAdapter(LifecycleAdapter):
    engine: Engine

    def prerequisites(self) -> list[Step]:
        """What every container waits for besides the Docker steps. A cluster adds its peers' weights."""
        head = self.context.plan.head
        return [FetchWeights(self.context, head.node, it) for it in head.artifacts if isinstance(it, Weights)]

    def make_steps(self) -> list[Step]:
        return container_steps(self.context, self.engine, self.prerequisites())

    def busy(self) -> bool:
        """Requests that stand still are a hang, so the token counters must rise too."""
        try:
            before = self._metric(self.engine.tokens_metric)
            for _ in range(_BUSY_SAMPLES):
                time.sleep(_BUSY_SAMPLE_SECONDS)
                if self._metric(self.engine.tokens_metric) > before:
                    return self._metric(self.engine.requests_metric) > 0
        except Failed:
            pass
        return False

    def ask(self, path: str) -> local_http.Answer:
        plan = self.context.plan
        return local_http.call(plan.engine_url + path, key=self.context.key(plan.engine_key))

    def served_model(self) -> dict[str, Any]:
        """The engine's own entry for the planned model; empty if it lists none."""
        listed = local_http.shaped(self.ask("/v1/models").json.get("data") or [], list[dict[str, Any]])
        return next((it for it in listed if it.get("id") == self.context.plan.endpoint.model), {})

    def _metric(self, name: str) -> float:
        series = rf"^(?:{name})(?:\{{.*\}})? ([0-9]+(?:\.[0-9]*)?(?:e[+-]?[0-9]+)?)$"
        text = self.ask("/metrics").body.decode(errors="replace")
        return sum(map(float, re.findall(series, text, re.MULTILINE)))
