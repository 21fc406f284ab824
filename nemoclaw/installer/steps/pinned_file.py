"""The step that brings a file pinned by its hash into the hub cache, under a commit that holds it."""

from collections.abc import Iterable
from pathlib import Path

from nemoclaw.installer.claims import Claim
from nemoclaw.installer.downloads.commits import cached_commit, published_commit
from nemoclaw.installer.downloads.listing import HubFile
from nemoclaw.installer.steps.step import Context, Needs, Progress, Space, Step
from nemoclaw.installer.steps.weights import FetchWeights
from nemoclaw.serving.plan import PinnedFile, Weights


class FetchPinnedFile(Step):
    def __init__(self, context: Context, node: str, pinned: PinnedFile, after: Iterable[Step] = ()) -> None:
        super().__init__(context, node, "weights", f"Fetch {pinned.repo}", after)
        self.pinned = pinned
        self._file = HubFile(pinned.file.path, pinned.file.size, pinned.file.sha256)
        self._fetch: FetchWeights | None = None

    @property
    def path(self) -> Path:
        return self._located().repo.snapshot / self._file.path

    def check(self) -> None:
        self._located().check()

    def needs(self) -> Needs:
        if fetch := self._cached():
            return fetch.needs()
        return Needs(
            downloads={"weights": self._file.size}, space=(Space(self.pinned.cache, self._file.size),)
        )

    def claims(self) -> Iterable[Claim]:
        return self._located().claims()

    def done(self) -> bool:
        fetch = self._cached()
        return fetch is not None and fetch.done()

    def apply(self, progress: Progress) -> None:
        self._located().apply(progress)

    def _cached(self) -> FetchWeights | None:
        if not self._fetch and (
            commit := cached_commit(Path(self.pinned.cache), self.pinned.repo, self._file)
        ):
            self._fetch = self._at(commit)
        return self._fetch

    def _located(self) -> FetchWeights:
        self._fetch = self._cached() or self._at(published_commit(self.pinned.repo, self._file))
        return self._fetch

    def _at(self, commit: str) -> FetchWeights:
        weights = Weights(self.pinned.repo, commit, self.pinned.cache, self._file.size, (self.pinned.file,))
        return FetchWeights(self.context, self.node.id, weights, inspect=False)
