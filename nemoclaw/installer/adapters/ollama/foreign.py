"""An Ollama daemon that is not ours: whether it can serve the plan, and where it keeps its models."""

import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from nemoclaw.errors import Failed, Refused
from nemoclaw.installer.adapters.ollama.api import Daemon
from nemoclaw.installer.steps.step import Context, Progress, Step
from nemoclaw.serving.materializers.ollama import settings_of
from nemoclaw.serving.versions import at_least

_ON_WINDOWS = (
    "Install and start Ollama for Windows, and set networkingMode=mirrored in .wslconfig so that WSL "
    "reaches it on loopback; or leave out --express to serve inside WSL."
)
_ON_THIS_MACHINE = (
    "Start or upgrade that daemon, or run `nemoclaw install --upgrade` to serve from one of ours."
)


class FindDaemon(Step):
    def __init__(self, context: Context) -> None:
        super().__init__(context, context.plan.head.node, "daemon", "Find the running Ollama")
        self.settings = settings_of(context.plan)

    def check(self) -> None:
        url, least = self.context.plan.engine_url, self.settings.least_version
        version = Daemon(url).version()
        if not at_least(version, least):
            raise Refused(
                "engine_unavailable",
                f"The Ollama daemon at {url} "
                + (f"is version {version}; this needs {least}." if version else "does not answer."),
                _ON_WINDOWS if self.settings.source == "windows-host" else _ON_THIS_MACHINE,
            )

    def done(self) -> bool:
        return at_least(Daemon(self.context.plan.engine_url).version(), self.settings.least_version)

    def apply(self, progress: Progress) -> None:
        self.check()


def store_of(daemon: Daemon) -> str | None:
    """No route tells it, and the shell's OLLAMA_MODELS need not be the daemon's."""
    import psutil

    from nemoclaw.installer.process_table import listener

    with suppress(psutil.Error, KeyError):
        process = listener(urlsplit(daemon.url).port or 80)
        if process and "ollama" in process.name():
            environment = process.environ()
            return environment.get("OLLAMA_MODELS") or f"{environment['HOME']}/.ollama/models"
    # Another user's daemon gives its store away in any model's recipe.
    with suppress(Failed):
        for model in daemon.stored()[:1]:
            source = re.search(
                r"^FROM (/.+)/blobs/", str(daemon.show(model.name).get("modelfile")), re.MULTILINE
            )
            if source and not source[1].startswith("/root/"):  # there, it is a container's
                return str(Path(source[1]))
    return None
