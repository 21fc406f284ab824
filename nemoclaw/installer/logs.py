"""Finds the services whose logs tell of a deployment."""

from nemoclaw.errors import Refused
from nemoclaw.installer import state
from nemoclaw.installer.folders import Home
from nemoclaw.installer.node import connect
from nemoclaw.installer.opening import open_installation
from nemoclaw.installer.steps.step import ServiceStep


def services_of(home: Home) -> list[ServiceStep]:
    deployment = state.require(home)
    installation = deployment.current or deployment.installations[0]
    if deployment.pending and None in open_installation(deployment.pending, home, {}).deaths().values():
        installation = deployment.pending  # in a swap, the one that is loading
    if services := open_installation(installation, home, connect(installation.intent.peers)).services:
        return services
    raise Refused(
        "no_logs",
        f"{home.name} is served by the engine at {installation.plan.engine_url}, which keeps its own log.",
        "Look where that engine was started; for a systemd service, use journalctl.",
    )
