"""The step that has the user's service manager watch a deployment, and what status says of it."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress

from nemoclaw.digests import digest
from nemoclaw.errors import Failed
from nemoclaw.installer.boot.claim import BootUnit
from nemoclaw.installer.boot.managers import Manager, user_manager
from nemoclaw.installer.claims import Claim, Scaffold
from nemoclaw.installer.folders import Home, write_private
from nemoclaw.installer.steps.step import Context, Needs, Progress, Step
from nemoclaw.serving.plan import Container, Plan

# Where things are, and nothing that may be a secret: no token and no proxy.
_CARRIED = (
    r"HOME|PATH|LD_LIBRARY_PATH|PYTHON(PATH|USERBASE)|SSL_CERT_(FILE|DIR)|XDG_(CACHE|CONFIG|DATA|STATE)_HOME"
    r"|HF_(HOME|HUB_CACHE|HUB_OFFLINE|ENDPOINT|TOKEN_PATH)|HUGGINGFACE_HUB_CACHE"
    r"|DOCKER_(HOST|CONTEXT|CONFIG)|OLLAMA_HOST|CUDA_VISIBLE_DEVICES"
)
_PASSWORD_IN_URL = r"://[^/]*@"
_BY_HAND = "After a reboot or a crash, run `nemoclaw start`"


def needs_watching(plan: Plan) -> bool:
    """Whether any of it runs without Docker's restart policy."""
    return not all(isinstance(it, Container) and it.restart for node in plan.nodes for it in node.services)


def boot_notices(home: Home, plan: Plan) -> Iterator[str]:
    if not needs_watching(plan):
        return
    manager = user_manager()
    if manager is None:
        yield f"{_BY_HAND}: there is no systemd or launchd for this user to do it."
    elif not manager.enabled(path := manager.path(_unit_name(home))):
        yield f"{_BY_HAND}: {path.name} is not enabled. `nemoclaw install` enables it."
    elif caveat := manager.caveat():
        yield caveat


class EnableUnit(Step):
    def __init__(self, context: Context, manager: Manager, after: Sequence[Step]) -> None:
        super().__init__(context, context.plan.head.node, "boot", f"Enable a {manager.kind}", after)
        self.manager, self.path = manager, manager.path(_unit_name(context.home))
        # While this stands in the unit it is not written again, so it keeps the variables of the install.
        made_for = digest([context.plan.digest, sys.executable])[-12:]
        self._about = f"Keeps the nemoclaw deployment {context.home.name} serving ({made_for})"

    def needs(self) -> Needs:
        added = f"The {self.manager.kind} {self.path} will bring it back after a reboot or a crash."
        return Needs(notices=(added, *filter(None, [self.manager.caveat()])))

    def claims(self) -> list[Claim]:
        folders: list[Claim] = [Scaffold(str(it)) for it in self.path.parents if not os.path.lexists(it)]
        return [BootUnit(self.manager.kind, str(self.path)), *folders[-1:]]

    def done(self) -> bool:
        return self._written() and self.manager.enabled(self.path)

    def apply(self, progress: Progress) -> None:
        try:
            if not self._written():
                write_private(self.path, self._text())
            complaint = self.manager.enable(self.path)
        except Failed as error:
            complaint = error.message
        if complaint:  # no reason to take down a model that serves; status goes on telling of it
            progress.phase(f"it could not be enabled: {complaint}")

    def _written(self) -> bool:
        with suppress(OSError):
            return self._about.encode() in self.path.read_bytes()
        return False

    def _text(self) -> bytes:
        argv = [sys.executable, "-m", "nemoclaw", "start", "--name", self.context.home.name, "--watch"]
        carried = {
            name: value
            for name, value in sorted(os.environ.items())
            if re.fullmatch(_CARRIED, name) and not re.search(_PASSWORD_IN_URL, value)
        }
        return self.manager.text(self.path.stem, self._about, argv, carried)


def _unit_name(home: Home) -> str:
    """One user may have the same name under two XDG_STATE_HOMEs."""
    return f"nemoclaw-{home.name}-{digest(str(home.path.resolve()))[-6:]}"
