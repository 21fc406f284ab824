"""What a boot unit runs: waits until a deployment that should serve has lost a service, then starts it."""

import time

from nemoclaw.errors import NemoclawError
from nemoclaw.installer import lifecycle, state
from nemoclaw.installer.boot.unit import needs_watching
from nemoclaw.installer.folders import Home
from nemoclaw.installer.lock import giving_way
from nemoclaw.installer.loop import Run
from nemoclaw.installer.node import connect
from nemoclaw.installer.opening import open_installation
from nemoclaw.installer.state import Applied

_LOOK_SECONDS = 3


def mend_when_needed(home: Home, run: Run) -> Applied:
    """Mends once. The manager then runs it anew, with fresh connections and whatever nemoclaw is there."""
    while not _broken(home):
        time.sleep(_LOOK_SECONDS)
    with giving_way(home):
        return lifecycle.start(home, run, unless_stopped=True)


def _broken(home: Home) -> bool:
    deployment = state.load(home)
    current = deployment.current
    if current is None or deployment.stopped or not needs_watching(current.plan):
        return False
    try:
        return any(open_installation(current, home, connect(current.intent.peers)).deaths().values())
    except NemoclawError:
        return True  # a peer or Docker is not there yet, and `start` says which
