"""From a saved installation to the adapter that holds its steps."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from nemoclaw.errors import Failed
from nemoclaw.installer import state
from nemoclaw.installer.adapters import adapter_for
from nemoclaw.installer.adapters.adapter import LifecycleAdapter
from nemoclaw.installer.folders import Home
from nemoclaw.installer.node import Node, connect
from nemoclaw.installer.state import Installation
from nemoclaw.installer.steps.step import Context

if TYPE_CHECKING:
    from nemoclaw.readiness.report import Report


def open_installation(
    installation: Installation, home: Home, nodes: Mapping[str, Node], reports: Mapping[str, "Report"] = {}
) -> LifecycleAdapter:
    nodes = {**connect(installation.intent.peers), **nodes}  # a plan being replaced may have other peers
    return adapter_for(
        Context(installation.plan, home, nodes, installation.pins, reports, installation.boot_unit)
    )


def open_running(home: Home) -> LifecycleAdapter:
    """For whoever is about to send a key or a prompt: while we are down, anyone may have the port."""
    current = state.require_current(home)
    if state.load(home).stopped:
        raise Failed("not_running", f"The deployment {home.name} is stopped.", "Run `nemoclaw start`.")
    adapter = open_installation(current, home, {})
    if death := next(filter(None, adapter.deaths().values()), None):
        raise Failed("not_running", death.message, "Run `nemoclaw start`.")
    return adapter
