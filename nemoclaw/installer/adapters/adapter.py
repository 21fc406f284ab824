"""What an engine adds to the installer: its steps, and how to read back what it serves."""

from abc import ABC, abstractmethod
from functools import cached_property

from msgspec import Struct

from nemoclaw.installer.steps.step import Context, ServiceStep, Step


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

    @cached_property
    def steps(self) -> list[Step]:
        return self.make_steps()

    @property
    def services(self) -> list[ServiceStep]:
        return [step for step in self.steps if isinstance(step, ServiceStep)]
