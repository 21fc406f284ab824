"""The step that keeps an engine's container running."""

import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from nemoclaw.digests import digest
from nemoclaw.errors import Failed, Refused
from nemoclaw.installer.claims import Claim
from nemoclaw.installer.containers import launch
from nemoclaw.installer.containers.claims import Volume
from nemoclaw.installer.containers.daemon import LABEL
from nemoclaw.installer.containers.diagnosis import LOOK_AT_LOG, Engine
from nemoclaw.installer.containers.preparing import DockerStep
from nemoclaw.installer.downloads.locations import token_within
from nemoclaw.installer.folders import write_private
from nemoclaw.installer.ports import require_free, require_free_everywhere
from nemoclaw.installer.steps.step import Context, Holding, Needs, Progress, ServiceStep, Step
from nemoclaw.readiness.gpus import Gpu, gpus
from nemoclaw.serving.plan import Container, NodePlan, Weights
from nemoclaw.units import size

_PLAN, _KEYS, _GPU_FREE = (LABEL + name for name in ("plan", "key-fingerprint", "gpu-free-bytes"))
_KEPT_LINES = 2000
_RELEASE_SECONDS = 5  # a driver takes a moment to free what an ended engine held
_PHASE_SECONDS = _FOLLOW_SECONDS = 0.25
_KILLED = 137


class RunContainer(DockerStep, ServiceStep):
    """Stopping removes the container and keeps its log, so that nothing of it can come back with Docker."""

    def __init__(
        self, context: Context, node: NodePlan, spec: Container, engine: Engine, after: Iterable[Step]
    ) -> None:
        super().__init__(context, node, spec.name, f"Start {engine.title}", after)
        self.spec, self.engine = spec, engine
        self.name = self.owner.name(spec.name)
        self._ports = (*([spec.port] if spec.port else []), *spec.host_ports)
        self._weight_bytes = sum(it.download_bytes for it in node.artifacts if isinstance(it, Weights))
        self._last_log = context.home.run / f"{self.id}.log"
        self._restarts: int | None = None
        self._phase_read = 0.0
        self._plan = context.plan.unguarded.digest

    @property
    def identity(self) -> object:
        return self._plan, self.id, digest(self._secrets())

    def check(self) -> None:
        launch.find_ours(self.daemon, self.owner, self.name)
        for mount in self.spec.mounts:
            if token := self.node.call(token_within, mount.source):
                raise Refused(
                    "hub_token_exposed",
                    f"{self._title} is given {mount.source}, and could read your hub login in {token}.",
                    "Point HF_HOME at a folder outside HF_HUB_CACHE, and move token and stored_tokens there.",
                )

    def needs(self) -> Needs:
        own = (self.spec.port,) if self.spec.port else ()
        return Needs(ports=own, host_ports=self.spec.host_ports, gpu_bytes=self.spec.gpu_bytes or 0)

    def holding(self) -> Holding:
        found = self._find()
        if not found or not found["State"]["Running"]:
            return Holding()
        if not self.context.plan.endpoint.on_gpu:
            return Holding(self._ports, system_bytes=self._weight_bytes)
        held = self.spec.gpu_bytes or self._weight_bytes
        free = _free(self._gpu(gpus(report) if (report := self.context.reports.get(self.node.id)) else ()))
        if not self.engine.fixed_share and free is not None:
            held = max(held, int(found["Config"]["Labels"].get(_GPU_FREE, 0)) - free)
        return Holding(self._ports, held)

    def claims(self) -> list[Claim]:
        volumes = (Volume(self.node.id, self.daemon.endpoint, name) for name in self.spec.volumes)
        return [*super().claims(), *volumes]

    def done(self) -> bool:
        found = self._find()
        if not found or found["State"]["Status"] != "running":
            return False
        return bool(found["Config"]["Labels"].get(_KEYS) == digest(self._secrets()))

    def apply(self, progress: Progress) -> None:
        if other := launch.find_ours(self.daemon, self.owner, self.name):
            self._retire(other["Id"])
        # A download may have taken hours since preflight.
        if self.spec.port:
            require_free(self.node, self.spec.port, Failed)
        for port in self.spec.host_ports:
            require_free_everywhere(self.node, port, Failed)
        free, secrets = self._await_memory(progress), self._secrets()
        labels = {_PLAN: self._plan, _KEYS: digest(secrets), _GPU_FREE: str(free or 0)}
        launch.start(self.daemon, self.owner, self.spec, labels, secrets)

    def settle(self) -> None:
        for container, labels in self.daemon.containers_of(self.owner).items():
            if labels.get(_PLAN) != self._plan:  # a short one that outlived a killed run
                self.daemon.remove(container)
        # Not sooner: a load that fails would be tried for ever.
        found = self._find()
        policy: Any = {"Name": "unless-stopped"}
        if self.spec.restart and found and found["HostConfig"]["RestartPolicy"]["Name"] != policy["Name"]:
            with self.daemon.api() as api:
                api.update_container(found["Id"], restart_policy=policy)

    def undo(self) -> None:
        if found := self._find():
            self._retire(found["Id"])

    def death(self) -> Failed | None:
        try:
            found = self._find()
            if found is None:
                return Failed("engine_died", f"{self._title} has no container.", "Run `nemoclaw start`.")
            if self._restarts is None:
                self._restarts = found["RestartCount"]
            if found["State"]["Status"] == "running" and found["RestartCount"] == self._restarts:
                return None
            return self._post_mortem(found)
        except Failed as error:
            return error

    def phase(self) -> str | None:
        if time.monotonic() - self._phase_read < _PHASE_SECONDS:
            return None
        self._phase_read = time.monotonic()
        return self.engine.phase(self._lines(self.name, tail=50))

    def log(self, lines: int, follow: bool) -> Iterator[str]:
        """What the last removed container said, then the present one: a rollback hides no failure."""
        earlier = self._last_log.read_text().splitlines() if self._last_log.exists() else []
        found, seen = self._find(), ""
        stamped = self._stamped(found["Id"], tail=lines) if found else []
        yield from [*earlier, *(line for _, line in stamped)][-lines:]
        # Polling, since an endless answer would hold one of a peer's few SSH channels and cannot be ended.
        while follow and found and found["State"]["Running"]:
            seen = max((stamp for stamp, _ in stamped), default=seen)
            time.sleep(_FOLLOW_SECONDS)
            container, found = found["Id"], self._find()
            stamped = [it for it in self._stamped(container, tail=_KEPT_LINES) if it[0] > seen]
            yield from (line for _, line in stamped)

    def start_log(self) -> list[str]:
        """What the engine said while it last loaded."""
        from datetime import datetime

        if not (found := self._find()):
            return []
        began = datetime.fromisoformat(f"{found['State']['StartedAt'][:19]}+00:00").timestamp()
        return self._lines(found["Id"], since=began, until=began + self.context.plan.endpoint.load_seconds)

    @property
    def _title(self) -> str:
        return self.engine.title + self.daemon.place

    def _find(self) -> dict[str, Any] | None:
        """The container of this very plan."""
        found = self.daemon.container(self.name)
        labels = found["Config"]["Labels"] if found else {}
        return found if self.owner.owns(labels) and labels.get(_PLAN) == self._plan else None

    def _secrets(self) -> dict[str, str]:
        present = (use.handle for use in self.spec.secrets if self.context.key_file(use.handle).exists())
        return {handle: str(self.context.key(handle)) for handle in present}

    def _masked(self, text: str) -> str:
        for secret in filter(None, self._secrets().values()):
            text = text.replace(secret, "***")
        for variable in filter(None, (use.variable for use in self.spec.secrets)):  # a key since replaced
            text = re.sub(rf"({re.escape(variable)}\W{{1,4}})\w{{16,}}", r"\1***", text)
        return text

    def _lines(self, container: str, **window: Any) -> list[str]:
        return self._masked(self.daemon.log(container, **window)).splitlines()

    def _stamped(self, container: str, tail: int) -> list[tuple[str, str]]:
        entries = self._masked(self.daemon.log(container, tail=tail, timestamps=True)).split("\n")[:-1]
        # A progress bar redraws its line; the last drawing is the one to show.
        parts = (entry.partition(" ") for entry in entries)
        return [(stamp, line.rstrip("\r").rpartition("\r")[2]) for stamp, _, line in parts]

    def _retire(self, container: str) -> None:
        self.daemon.stop(container)
        lines = [*(line for _, line in self._stamped(container, _KEPT_LINES)), "(that container has ended)\n"]
        with suppress(Failed):  # a full disk must not keep it from going
            write_private(self._last_log, "\n".join(lines).encode())
        self.daemon.remove(container)

    def _gpu(self, devices: Iterable[Gpu]) -> Gpu | None:
        return next((gpu for gpu in devices if gpu.uuid in self.spec.gpus), None)

    def _await_memory(self, progress: Progress) -> int | None:
        """The GPU's free bytes, once they are enough or where they cannot be read."""
        deadline, wanted = time.monotonic() + _RELEASE_SECONDS, self.spec.gpu_bytes or 0
        while (free := _free(gpu := self._gpu(self.node.gpus()))) is not None and free < wanted:
            if time.monotonic() > deadline:
                holders = f" ({gpu.holders})" if gpu and gpu.holders else ""
                raise Failed(
                    "gpu_memory_busy",
                    f"{self._title} claims {size(wanted)} of the GPU, which now has {size(free)} free.",
                    f"Stop what holds its memory{holders}.",
                )
            progress.sleep(0.5)
        return free

    def _post_mortem(self, found: dict[str, Any]) -> Failed:
        state, restarts = found["State"], found["RestartCount"]
        cause, line = self.engine.cause(self._lines(found["Id"], tail=_KEPT_LINES))
        how = f"ended with status {state['ExitCode']}"
        if state["Status"] != "exited":
            how = (
                f"keeps dying; Docker restarted it {restarts} times" if restarts else f"is {state['Status']}"
            )
        kind, hint = (cause.code, cause.remedy) if cause else ("unexplained", LOOK_AT_LOG)
        if state["OOMKilled"] or (state["ExitCode"] == _KILLED and not cause):
            how = (
                "ran out of system memory" if state["OOMKilled"] else "was killed, perhaps for lack of memory"
            )
            kind, hint, line = "killed", "Close other programs, or choose a smaller preset.", ""
        message = f"{self._title} {how}" + (f": {line}" if line else ".")
        return Failed("engine_died", message, hint, {"cause": kind})


def _free(gpu: Gpu | None) -> int | None:
    return gpu.memory_available if gpu else None
