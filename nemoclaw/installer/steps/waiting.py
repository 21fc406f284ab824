"""The step that waits for an engine to answer, and stops waiting at the first death."""

import time
from collections.abc import Sequence

from nemoclaw.errors import Failed
from nemoclaw.installer import local_http
from nemoclaw.installer.steps.step import Context, Progress, ServiceStep, Step

_QUICK_SECONDS, _SLOW_SECONDS = 0.02, 0.1


class AwaitEngine(Step):
    def __init__(self, context: Context, path: str, services: Sequence[ServiceStep]) -> None:
        super().__init__(context, context.plan.head.node, "wait", "Wait for the engine", services)
        self.url = context.plan.engine_url + path
        self.services = services

    def done(self) -> bool:
        try:
            return local_http.call(self.url, timeout=1).status == 200
        except Failed:
            return False

    def apply(self, progress: Progress) -> None:
        limit, began = self.context.plan.endpoint.load_seconds, time.monotonic()
        while not self.done():
            for service in self.services:
                if death := service.death():
                    raise death
            if phase := self.services[0].phase():
                progress.phase(phase)
            waited = time.monotonic() - began
            if waited > limit:
                raise Failed(
                    "engine_timeout",
                    f"The engine did not answer at {self.url} within {limit} s.",
                    "See `nemoclaw logs`.",
                )
            progress.sleep(_QUICK_SECONDS if waited < 2 else _SLOW_SECONDS)
