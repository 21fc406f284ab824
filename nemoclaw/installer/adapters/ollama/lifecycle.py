"""Applies an Ollama plan, on our own daemon or on one that was already running."""

import threading
from collections.abc import Sequence
from functools import cache

from nemoclaw.errors import Failed
from nemoclaw.installer.adapters.adapter import LifecycleAdapter, ReadBack
from nemoclaw.installer.adapters.ollama.api import short
from nemoclaw.installer.adapters.ollama.foreign import FindDaemon
from nemoclaw.installer.adapters.ollama.leftovers import PartialPulls, SpareTag
from nemoclaw.installer.adapters.ollama.model import Create, Load, ServedModel
from nemoclaw.installer.adapters.ollama.pull import Pull, pull_note
from nemoclaw.installer.claims import Claim
from nemoclaw.installer.steps.engines import InstallArchive, InstallConda
from nemoclaw.installer.steps.process import RunProcess
from nemoclaw.installer.steps.step import Context, Step
from nemoclaw.installer.steps.waiting import AwaitEngine
from nemoclaw.installer.steps.weights import FetchWeights
from nemoclaw.serving.materializers.ollama import reach_of, settings_of
from nemoclaw.serving.plan import Archive, CondaPackage, Plan, Process

_asking = threading.Lock()


class Ollama(LifecycleAdapter):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.model = ServedModel(context)

    def make_steps(self) -> list[Step]:
        context, model = self.context, self.model
        daemon = self._own_daemon() if model.settings.store else [FindDaemon(context)]
        source: Step
        if model.weights:
            source = FetchWeights(context, context.plan.head.node, model.weights)
        else:
            source = Pull(context, str(model.settings.tag), model.made, after=daemon[-1:])
        create = Create(context, model, after=[daemon[-1], source])
        return [*daemon, source, create, Load(context, model, after=[create])]

    def _own_daemon(self) -> list[Step]:
        context, head = self.context, self.context.plan.head
        engine: list[Step] = [
            *(InstallArchive(context, head.node, it) for it in head.artifacts if isinstance(it, Archive)),
            *(InstallConda(context, head.node, it) for it in head.artifacts if isinstance(it, CondaPackage)),
        ]
        process = next(service for service in head.services if isinstance(service, Process))
        start = RunProcess(context, head.node, process, after=engine)
        return [*engine, start, AwaitEngine(context, "/api/version", [start])]

    def read_back(self) -> ReadBack:
        if not self.model.made():
            raise Failed(
                "wrong_model",
                f"{self.model.name} is no longer the model that was installed.",
                "Run `nemoclaw start` to make it again.",
            )
        if not (loaded := self.model.in_memory()):
            # A daemon that is set to keep nothing has dropped it since the completion.
            self.model.daemon.keep(self.model.name, self.context.plan.endpoint.load_seconds, seconds=5)
            loaded = self.model.in_memory()
        if not loaded or not loaded.size:
            return ReadBack(None, None)
        return ReadBack(loaded.context_length, loaded.size_vram / loaded.size)

    def reach(self) -> str | None:
        with _asking:
            return None if self.model.settings.store else _reach(self.context.plan.engine_url)

    def idle(self) -> bool:
        return self.model.settings.store is None and not self.model.in_memory() and self.model.made()

    def leftovers(self, others: Sequence[Plan]) -> list[Claim]:
        store, daemon = self.model.settings.store, self.model.daemon
        if store is None:
            return []
        plans = (
            plan for plan in (self.context.plan, *others) if plan.lifecycle == self.context.plan.lifecycle
        )
        needed = {short(settings_of(plan).tag or "").casefold() for plan in plans}
        # Only a running daemon can delete a tag, and what answers on its port otherwise is not ours.
        running = not any(service.death() for service in self.services)
        spare = [it for it in (daemon.stored() if running else ()) if it.name.casefold() not in needed]
        notes = {it: pull_note(self.context.home, it.name) for it in spare}
        tags = (SpareTag(daemon.url, it.name, note=str(note)) for it, note in notes.items() if note.exists())
        return [PartialPulls(store), *dict.fromkeys(tags)]


@cache
def _reach(url: str) -> str | None:
    """Once for all the deployments on a daemon: the kernel's table of sockets is slow to read."""
    from nemoclaw.readiness.host import Host
    from nemoclaw.readiness.ollama import read_daemon

    daemon = read_daemon(Host(environment={"OLLAMA_HOST": url}))
    return reach_of(daemon.bind) if daemon.url else None
