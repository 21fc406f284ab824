"""The steps that make the served model, with its context fixed, and load it."""

import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from nemoclaw.errors import Failed, Refused
from nemoclaw.installer.adapters.ollama.api import Daemon, Model
from nemoclaw.installer.adapters.ollama.foreign import store_of
from nemoclaw.installer.adapters.ollama.tags import OllamaTag
from nemoclaw.installer.claims import Claim
from nemoclaw.installer.folders import write_private
from nemoclaw.installer.steps.step import Context, Holding, Needs, Progress, Space, Step
from nemoclaw.records import digest_of
from nemoclaw.serving.materializers.ollama import settings_of
from nemoclaw.serving.plan import Weights


class ServedModel:
    """The model under our name. The OpenAI routes cannot set a context, so the model itself must."""

    def __init__(self, context: Context) -> None:
        plan = context.plan
        self.daemon, self.name, self.settings = (
            Daemon(plan.engine_url),
            plan.endpoint.model,
            settings_of(plan),
        )
        self.context_tokens = plan.endpoint.context_tokens
        self.weights = next((it for it in plan.head.artifacts if isinstance(it, Weights)), None)
        source: dict[str, Any] = {"from": self.settings.tag}
        if self.weights:
            source = {"files": {file.path: f"sha256:{file.sha256}" for file in self.weights.files}}
        self.request = {"model": self.name, "parameters": {"num_ctx": self.context_tokens}} | source
        self.identity = digest_of([self.request, context.pins.get(self.settings.tag or "")])
        self._note = context.home.notes / "served-model"

    def noted(self) -> set[str]:
        """The digests that the daemon gave to this very model when we made it."""
        identity, *digests = self._note.read_text().split() if self._note.exists() else [""]
        return set(digests) if identity == self.identity else set()

    def note(self) -> None:
        if (digests := self.daemon.digests(self.name)) != self.noted():
            write_private(self._note, " ".join([self.identity, *digests]).encode())

    def made(self) -> bool:
        return bool(self.daemon.digests(self.name) & self.noted())

    def in_memory(self) -> Model | None:
        """Models with the same weights and context share a runner, listed under the first one's name."""
        loaded = self.daemon.loaded()
        if ours := next((model for model in loaded if model.name == self.name), None):
            return ours
        alike = {it.digest: it for it in loaded if it.context_length == self.context_tokens}
        twins = self.noted()
        if self.settings.tag and alike and not twins & alike.keys():
            twins = self.daemon.digests(self.settings.tag)
        return next((alike[digest] for digest in twins & alike.keys()), None)


class Create(Step):
    occupies = True

    def __init__(self, context: Context, model: ServedModel, after: Iterable[Step]) -> None:
        verb = "Import" if model.weights else "Derive"
        title = f"{verb} the model with a context of {model.context_tokens:,} tokens"
        super().__init__(context, context.plan.head.node, "create", title, after)
        self.model = model

    @property
    def identity(self) -> object:
        return self.id, self.model.daemon.url, self.model.identity

    def check(self) -> None:
        from nemoclaw.installer import ledger

        if self.model.daemon.version():
            self._require_able()
        for claim in self.claims():
            if (
                self.model.daemon.version()
                and claim.exists()
                and claim not in ledger.claims_of(self.context.home)
            ):
                raise Refused(
                    "name_taken",
                    f"There is already a model {claim.describe()}, and we did not make it.",
                    "Choose another name for the deployment with --name.",
                )

    def _require_able(self) -> None:
        """A tag that the daemon holds tells its limits; nothing does before it is pulled."""
        daemon, tag, endpoint = self.model.daemon, self.model.settings.tag, self.context.plan.endpoint
        shown = daemon.show(tag) if tag and daemon.rows(tag) else {}
        facts = shown.get("model_info") or {}
        trained = facts.get(f"{facts.get('general.architecture')}.context_length")
        if isinstance(trained, int) and trained < endpoint.context_tokens:
            raise Refused(
                "context_too_small",
                f"{tag} holds at most {trained:,} tokens, not the planned {endpoint.context_tokens:,}.",
                f"Run `nemoclaw install` with another model, or with --context {trained} and no --agent.",
            )
        if endpoint.tool_calls and "tools" not in shown.get("capabilities", ["tools"]):
            raise Refused(
                "tool_calls_failed",
                f"{tag} makes no tool calls.",
                "Run `nemoclaw install` with another model.",
            )

    def needs(self) -> Needs:
        weights, store = self.model.weights, self.model.settings.store
        if weights is None or (self.model.noted() and store and Path(store).exists()):
            return Needs()
        # The upload, the conversion's draft and its result.
        space = (Space(store or store_of(self.model.daemon), 3 * weights.download_bytes),)
        left = "That daemon keeps the imported source files until it next starts."
        return Needs(space=space, notices=() if store else (left,))

    def claims(self) -> list[Claim]:
        return [] if self.model.settings.store else [OllamaTag(self.model.daemon.url, self.model.name)]

    def done(self) -> bool:
        return self.model.made()

    def apply(self, progress: Progress) -> None:
        daemon, weights, store = self.model.daemon, self.model.weights, self.model.settings.store
        self._require_able()
        for file in weights.files if weights else ():
            assert weights
            daemon.upload(file.sha256, Path(weights.cache, weights.snapshot, file.path))
        for _ in daemon.run("create", self.model.request):
            progress.sleep()
        self.model.note()
        for file in weights.files if weights and store else ():
            # No model refers to the uploads, and no route deletes them.
            Path(str(store), "blobs", f"sha256-{file.sha256}").unlink(missing_ok=True)


class Load(Step):
    occupies = True

    def __init__(self, context: Context, model: ServedModel, after: Iterable[Step]) -> None:
        super().__init__(context, context.plan.head.node, "load", "Load the model", after)
        self.model = model

    @property
    def identity(self) -> object:
        return self.id, self.model.daemon.url, self.model.identity

    def holding(self) -> Holding:
        loaded = self._loaded()
        return Holding((), loaded.size_vram, loaded.size - loaded.size_vram) if loaded else Holding()

    def done(self) -> bool:
        return self._loaded() is not None

    def apply(self, progress: Progress) -> None:
        try:
            self.model.daemon.keep(self.model.name, self.context.plan.endpoint.load_seconds)
        except Failed as error:
            raise self._with_a_way_out(error) if error.code == "engine_error" else error from None
        self.model.note()  # from 0.40 the first load may repack the model under a new digest

    def _with_a_way_out(self, error: Failed) -> Failed:
        """Ollama never checks a stored file again, so a damaged one would fail every later start."""
        if self.model.weights:
            self.model.daemon.delete(self.model.name)  # importing again costs no download
            hint = "See `nemoclaw logs`. The model is imported afresh by the next `nemoclaw install`."
        else:
            afresh = (
                "`nemoclaw uninstall --purge`" if self.model.settings.store else "`ollama rm` for its tag"
            )
            hint = f"See `nemoclaw logs`. If its files are damaged, run {afresh}, then install again."
        return Failed(error.code, error.message, hint)

    def undo(self) -> None:
        if self._loaded():
            self.model.daemon.keep(self.model.name, 60, seconds=0)
            # The answer comes before the memory is free.
            deadline = time.monotonic() + 10
            while self.model.in_memory() and time.monotonic() < deadline:
                time.sleep(0.02)

    def _loaded(self) -> Model | None:
        return self.model.in_memory() if self.model.daemon.version() and self.model.made() else None
