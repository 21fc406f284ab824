"""Applies vLLM plans across nodes: weights go on from the head, and the ranks live and die together."""

from collections.abc import Sequence

from nemoclaw.installer.adapters.legacy import StopLegacy
from nemoclaw.installer.adapters.vllm import Vllm
from nemoclaw.installer.containers.service import RunContainer
from nemoclaw.installer.parallel import side_by_side
from nemoclaw.installer.steps.relay import RelayWeights
from nemoclaw.installer.steps.step import Context, Progress, Step
from nemoclaw.installer.steps.weights import FetchWeights
from nemoclaw.serving.materializers.vllm_cluster import cluster_of
from nemoclaw.serving.plan import Weights


class LineUp(Step):
    """A rank cannot rejoin a running cluster, so unless all run, all start afresh, on rails as planned."""

    def __init__(self, context: Context, ranks: Sequence[RunContainer], after: Sequence[Step]) -> None:
        super().__init__(context, context.plan.head.node, "line-up", "Line up the ranks", after)
        self.ranks = ranks

    def done(self) -> bool:
        return all(side_by_side(RunContainer.done, self.ranks))

    def apply(self, progress: Progress) -> None:
        from nemoclaw.installer.qualifying import confirm_rails

        confirm_rails(self.context.plan, self.context.nodes)
        side_by_side(RunContainer.undo, self.ranks)


class Ranks(Vllm):
    """vLLM's own --nnodes mode needs no more than this."""

    def prerequisites(self) -> list[Step]:
        fetches = super().prerequisites()
        sources = {step.weights.repo: step for step in fetches if isinstance(step, FetchWeights)}
        rails = {member.node: member.address for member in cluster_of(self.context.plan).members}
        relays = [
            RelayWeights(self.context, worker.node, weights, sources[weights.repo], rails[worker.node])
            for worker in self.context.plan.nodes[1:]
            for weights in worker.artifacts
            if isinstance(weights, Weights)
        ]
        return [*fetches, *relays]

    def make_steps(self) -> list[Step]:
        steps = super().make_steps()
        ranks = [step for step in steps if isinstance(step, RunContainer)]
        first = steps.index(ranks[0])
        line_up = LineUp(self.context, ranks, after=steps[:first])
        for rank in ranks:
            rank.after += (line_up,)
        return [*steps[:first], line_up, *steps[first:]]

    def useless_in_part(self) -> bool:
        return True


class StationPair(Ranks):
    def make_steps(self) -> list[Step]:
        steps = super().make_steps()
        head = [step for step in steps if isinstance(step, RunContainer)][-1]
        legacy = StopLegacy(self.context, after=head.after)  # it serves until the worker runs
        head.after += (legacy,)
        steps.insert(steps.index(head), legacy)
        return steps
