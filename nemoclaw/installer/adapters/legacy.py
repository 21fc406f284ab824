"""The single-Station container of the TypeScript NemoClaw, which a Station pair takes the place of."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from nemoclaw.errors import Failed
from nemoclaw.installer.containers.daemon import LABEL, Daemon, absent
from nemoclaw.installer.containers.preparing import DockerStep
from nemoclaw.installer.folders import write_private
from nemoclaw.installer.node import Node
from nemoclaw.installer.steps.step import Context, Holding, Needs, Progress, Step
from nemoclaw.readiness.gpus import gpus
from nemoclaw.readiness.report import Report, printable

NAME = "nemoclaw-vllm"
_OF_A_CLUSTER = {LABEL + "vllm-role", LABEL + "serving-role"}
_SHARE = 0.9  # of the GPU, as its recipe takes


def running_legacy(daemon: Daemon) -> dict[str, Any] | None:
    found = daemon.container(NAME)
    labels = (found["Config"]["Labels"] or {}) if found and found["State"]["Running"] else {}
    return (
        found if labels.get(LABEL + "managed-vllm") == "true" and not labels.keys() & _OF_A_CLUSTER else None
    )


def legacy_holding(node: Node, report: Report) -> tuple[str | None, Holding] | None:
    """Its GPU and what a pair would get back from it, so that it does not keep that pair from fitting."""
    endpoint, devices = report.value("host.docker.endpoint"), gpus(report)
    with suppress(Failed):
        if endpoint and devices and (found := running_legacy(Daemon(node, str(endpoint)))):
            gpu = max(devices, key=lambda gpu: gpu.memory_total or 0)
            published = (found["NetworkSettings"]["Ports"] or {}).values()
            ports = tuple(int(it["HostPort"]) for bindings in published for it in bindings or ())
            return gpu.uuid, Holding(ports, int(_SHARE * (gpu.memory_total or 0)))
    return None


class StopLegacy(DockerStep):
    """It is not ours, so it is only ever stopped, and only the very container that was disclosed."""

    occupies = True

    def __init__(self, context: Context, after: Iterable[Step]) -> None:
        super().__init__(context, context.plan.head, "legacy", f"Stop the container {NAME}", after)
        self._owed = context.home.run / "legacy-to-restore"  # its id, until the pair is verified

    def needs(self) -> Needs:
        if not (found := running_legacy(self.daemon)):
            return Needs()
        notice = (
            f"The container {NAME} ({printable(found['Config']['Image'], 80)}), from an earlier NemoClaw, is "
            "stopped once all is downloaded; nothing is served while the pair loads, and the key is new. "
            f"If the pair fails it is started again; otherwise it stays, until you run `docker rm {NAME}`."
        )
        return Needs(pins={NAME: (found["Id"],)}, notices=(notice,))

    def done(self) -> bool:
        return running_legacy(self.daemon) is None

    def apply(self, progress: Progress) -> None:
        if not (found := running_legacy(self.daemon)):
            return
        if found["Id"] not in self.context.pins.get(NAME, ()):
            raise Failed(
                "legacy_container_running",
                f"The container {NAME} holds the GPU, and stopping it was not part of this plan.",
                "Run `nemoclaw install` to agree to that.",
            )
        write_private(self._owed, found["Id"].encode())
        self.daemon.stop(found["Id"])

    def settle(self) -> None:
        self._owed.unlink(missing_ok=True)

    def undo(self) -> None:
        if self._owed.exists():
            with self.daemon.api() as api, absent():
                api.start(self._owed.read_text())
            self._owed.unlink()
