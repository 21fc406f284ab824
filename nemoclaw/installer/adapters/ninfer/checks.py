"""The steps that ask NInfer, before it is launched, whether it can serve this recipe and this artifact."""

from abc import abstractmethod
from collections.abc import Iterable
from pathlib import Path

from nemoclaw.errors import Refused
from nemoclaw.installer.folders import write_private
from nemoclaw.installer.inspection import inspect_artifact
from nemoclaw.installer.steps.pinned_file import FetchPinnedFile
from nemoclaw.installer.steps.step import Context, Progress, Step
from nemoclaw.installer.windows import named_for, on_windows
from nemoclaw.readiness.host import Host
from nemoclaw.readiness.ninfer import read_ninfer
from nemoclaw.records import digest_of
from nemoclaw.serving.materializers.ninfer import settings_of


class _Check(Step):
    """Holds until the plan or the engine's program changes. It is made before consent wherever it can be."""

    def __init__(self, context: Context, server: Path, name: str, title: str, after: Iterable[Step]) -> None:
        super().__init__(context, context.plan.head.node, name, title, after)
        self.server, self.settings = server, settings_of(context.plan)
        self._note = context.home.notes / f"ninfer-{name}"

    @abstractmethod
    def examine(self) -> None: ...

    def check(self) -> None:
        if self._ready():
            self.examine()

    def done(self) -> bool:
        return self._ready() and self._note.exists() and self._note.read_bytes() == self._subject()

    def apply(self, progress: Progress) -> None:
        self.examine()
        write_private(self._note, self._subject())

    def _ready(self) -> bool:
        return self.server.exists() and all(
            step.done() for step in self.after if not isinstance(step, _Check)
        )

    def _subject(self) -> bytes:
        status = self.server.stat()
        return digest_of([self.context.plan.unguarded.digest, status.st_size, status.st_mtime_ns]).encode()


class CheckEngine(_Check):
    def __init__(self, context: Context, server: Path, after: Iterable[Step]) -> None:
        super().__init__(context, server, "capabilities", "Ask NInfer what it can do", after)

    def examine(self) -> None:
        found = read_ninfer(Host(engine_path=str(self.server.parent)))
        if found.problem:
            raise Refused(
                "engine_incompatible",
                f"{found.location} {found.problem}.",
                "Run `nemoclaw install` with another release as --engine-path.",
            )
        self.settings.require_support(found.kv_formats, found.speculation)


class CheckArtifact(_Check):
    def __init__(self, context: Context, server: Path, weights: FetchPinnedFile) -> None:
        super().__init__(context, server, "inspect", f"Inspect {weights.pinned.file.path}", [weights])
        self.weights = weights

    def check(self) -> None:
        if not on_windows(self.server.name):  # which needs a link to be made first
            super().check()

    def examine(self) -> None:
        name = self.weights.pinned.file.path
        model = named_for(self.server.name, self.weights.path, self.context.home.run)
        found = inspect_artifact(model, str(self.server.parent))
        verdict = found.compatibility
        if not verdict or not verdict.compatible_with_build:
            why = (verdict and verdict.reason) or "its inspector does not say that it can"
            raise _incompatible(f"This build of NInfer cannot run {name}: {why[:300].rstrip('.')}.")
        held = {component.name for component in found.components}
        for wanted in (self.settings.speculation, "vision" if self.settings.vision else None):
            if wanted and wanted not in held:
                raise _incompatible(f"The recipe needs the component {wanted}, which {name} lacks.")


def _incompatible(message: str) -> Refused:
    return Refused(
        "artifact_incompatible", message, "Run `nemoclaw install` with another --engine-path or preset."
    )
