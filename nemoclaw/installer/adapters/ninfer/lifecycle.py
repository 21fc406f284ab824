"""Applies an NInfer plan: ask the engine, fetch and inspect the artifact, then run the server."""

from pathlib import Path

from msgspec.structs import replace

from nemoclaw.installer import local_http
from nemoclaw.installer.adapters.adapter import LifecycleAdapter, ReadBack
from nemoclaw.installer.adapters.ninfer.checks import CheckArtifact, CheckEngine
from nemoclaw.installer.adapters.ninfer.release import UnpackRelease
from nemoclaw.installer.steps.pinned_file import FetchPinnedFile
from nemoclaw.installer.steps.process import RunProcess
from nemoclaw.installer.steps.step import Context, Holding, Step
from nemoclaw.installer.steps.waiting import AwaitEngine
from nemoclaw.installer.windows import named_for, on_windows, path_for
from nemoclaw.records import digest_of
from nemoclaw.serving.plan import LocalArchive, PinnedFile, Process


class Ninfer(LifecycleAdapter):
    def make_steps(self) -> list[Step]:
        context, head = self.context, self.context.plan.head
        process = next(service for service in head.services if isinstance(service, Process))
        pinned = next(artifact for artifact in head.artifacts if isinstance(artifact, PinnedFile))
        server = Path(process.argv[0])
        unpack = [
            UnpackRelease(context, head.node, it) for it in head.artifacts if isinstance(it, LocalArchive)
        ]
        engine = CheckEngine(context, server, after=unpack)
        # Not side by side: an engine that will not do must fail before the large download.
        weights = FetchPinnedFile(context, head.node, pinned, after=[engine])
        artifact = CheckArtifact(context, server, weights)
        start = _Serve(context, process, artifact)
        return [*unpack, engine, weights, artifact, start, AwaitEngine(context, "/health", [start])]

    def read_back(self) -> ReadBack:
        match local_http.call(f"{self.context.plan.engine_url}/v1/models").json:
            case {"data": [{"max_model_len": int(tokens)}]}:
                return ReadBack(tokens, None)  # it has no CPU to fall back on
        return ReadBack(None, None)


class _Serve(RunProcess):
    def __init__(self, context: Context, process: Process, artifact: CheckArtifact) -> None:
        super().__init__(context, context.plan.head.node, process, [artifact])
        self.weights = artifact.weights

    @property
    def identity(self) -> str:
        return digest_of([self.process, self.weights.pinned])

    def check(self) -> None:
        if on_windows(self.process.argv[0]):
            path_for(self.process.argv[0], Path("/"))

    def holding(self) -> Holding:
        # The least that it holds; the engine tells no figure.
        held = self.weights.pinned.file.size if self.done() else 0
        return replace(super().holding(), gpu_bytes=held)

    def command(self) -> list[str]:
        server, _, *options = self.process.argv
        model = named_for(server, self.weights.path, self.context.home.run)
        return [server, path_for(server, model), *options]
