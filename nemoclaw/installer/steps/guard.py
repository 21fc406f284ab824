"""The steps that run the guard, after those of any engine."""

import os
import time
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from nemoclaw.errors import Failed
from nemoclaw.installer import local_http
from nemoclaw.installer.guard import check_bindable, check_tls
from nemoclaw.installer.ports import require_free
from nemoclaw.installer.steps.process import RunProcess
from nemoclaw.installer.steps.step import Context, Progress, Step
from nemoclaw.serving.plan import Process

_START_SECONDS = 120


def guard_steps(context: Context, process: Process, after: Sequence[Step]) -> list[Step]:
    guard = RunGuard(context, process, after)
    return [guard, AwaitGuard(guard)]


class RunGuard(RunProcess):
    def __init__(self, context: Context, process: Process, after: Sequence[Step]) -> None:
        plan = context.plan
        keys = ["--key-file", str(context.key_file(str(plan.endpoint.key)))]
        keys += ["--upstream-key-file", str(context.key_file(plan.engine_key))] if plan.engine_key else []
        super().__init__(context, plan.head.node, replace(process, argv=(*process.argv, *keys)), after)

    def check(self) -> None:
        argv = self.process.argv
        check_bindable(self.process.address)
        # Preflight passes a port that our engine holds, but the engine holds it on loopback only.
        beside_the_engine = self.context.plan.engine_url.endswith(f":{self.process.port}")
        if beside_the_engine and not self.slot.running():
            require_free(self.node, self.process.port, address=self.process.address)
        if certificate := self.context.plan.endpoint.certificate:
            check_tls(certificate, argv[argv.index("--tls-key") + 1])

    def environment(self) -> dict[str, str]:
        """Also what lets Python find this very package."""
        ours = {name: os.environ[name] for name in ("HOME", "PYTHONUSERBASE") if name in os.environ}
        paths = [str(Path(it).absolute()) for it in os.environ.get("PYTHONPATH", "").split(os.pathsep) if it]
        return super().environment() | ours | ({"PYTHONPATH": os.pathsep.join(paths)} if paths else {})


class AwaitGuard(Step):
    def __init__(self, guard: RunGuard) -> None:
        super().__init__(guard.context, guard.node.id, "guard-wait", "Wait for the guard", [guard])
        self.guard = guard

    def done(self) -> bool:
        return self._silence() is None

    def apply(self, progress: Progress) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while silence := self._silence():
            if death := self.guard.death():
                raise death
            if silence.code == "tls_invalid" or time.monotonic() > deadline:
                raise silence
            progress.sleep(0.02)

    def _silence(self) -> Failed | None:
        endpoint = self.context.plan.endpoint
        try:
            local_http.call(f"{endpoint.url}/models", certificate=endpoint.certificate, timeout=2)
        except Failed as error:
            return error
        return None
