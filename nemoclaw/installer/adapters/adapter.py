"""What an engine adds to the installer: its steps, and how to read back what it serves."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

from msgspec import Struct

from nemoclaw.errors import Failed
from nemoclaw.installer.boot.managers import user_manager
from nemoclaw.installer.boot.unit import EnableUnit
from nemoclaw.installer.claims import Claim
from nemoclaw.installer.parallel import side_by_side
from nemoclaw.installer.steps.step import Context, ServiceStep, Step
from nemoclaw.serving.plan import Plan


class ReadBack(Struct, frozen=True):
    context_tokens: int | None
    gpu_share: float | None  # how much of the model is on the GPU; None where the engine does not tell


class LifecycleAdapter(ABC):
    def __init__(self, context: Context) -> None:
        self.context = context

    @abstractmethod
    def make_steps(self) -> list[Step]:
        """Each after those that it depends on."""

    @abstractmethod
    def read_back(self) -> ReadBack: ...

    def idle(self) -> bool:
        """Whether the model is rightly out of memory, on an engine that is not ours."""
        return False

    def busy(self) -> bool:
        """Whether an engine that left a request unanswered is working on others."""
        return False

    def useless_in_part(self) -> bool:
        """Whether the death of one service leaves the others holding memory for nothing."""
        return False

    def deaths(self) -> dict[ServiceStep, Failed | None]:
        services = self.services
        return dict(zip(services, side_by_side(lambda service: service.death(), services), strict=True))

    def reach(self) -> str | None:
        """Who can reach an engine that is not ours, as it listens now."""
        return None

    def engine_deaths(self) -> dict[ServiceStep, Failed | None]:
        """Without the guard, which is no rank and can be started again by itself."""
        return {service: death for service, death in self.deaths().items() if service in self._engine_steps}

    @cached_property
    def _engine_steps(self) -> list[Step]:
        return self.make_steps()

    def leftovers(self, others: Sequence[Plan]) -> list[Claim]:
        """What lies inside a folder that this plan claims, though neither it nor `others` needs it."""
        return []

    @cached_property
    def steps(self) -> list[Step]:
        """The engine's own, then those that any plan may have."""
        steps = list(self._engine_steps)
        if guard := self.context.plan.guard:
            from nemoclaw.installer.steps.guard import guard_steps

            steps += guard_steps(self.context, guard, after=steps[-1:])
        if self.context.boot_unit and (manager := user_manager()):
            steps.append(EnableUnit(self.context, manager, after=steps[-1:]))
        return steps

    @property
    def services(self) -> list[ServiceStep]:
        return [step for step in self.steps if isinstance(step, ServiceStep)]
