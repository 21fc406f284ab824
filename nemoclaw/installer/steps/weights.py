"""The step that brings a hub model's files into the Hugging Face cache."""

from collections.abc import Iterator
from pathlib import Path

from nemoclaw.installer.claims import CachedFile, Claim, Scaffold, hub_repo
from nemoclaw.installer.downloads.hub import HubFile
from nemoclaw.installer.steps.step import Context, Needs, Progress, Space, Step
from nemoclaw.serving.plan import Weights


class FetchWeights(Step):
    def __init__(self, context: Context, node: str, weights: Weights) -> None:
        super().__init__(context, node, "weights", f"Fetch {weights.repo}")
        self.weights = weights
        self.repo = hub_repo(weights.cache, weights.repo, weights.revision)
        pinned = tuple(HubFile(file.path, file.size, file.git_sha1 or file.sha256) for file in weights.files)
        self._files = pinned or self.repo.saved_files()

    @property
    def files(self) -> tuple[HubFile, ...]:
        self._files = self._files or self.repo.files()
        return self._files

    def check(self) -> None:
        if missing := [file for file in self.files if self.repo.remaining(file)]:
            self.repo.check_access(max(missing, key=lambda file: file.size))

    def needs(self) -> Needs:
        missing = sum(map(self.repo.remaining, self._files)) if self._files else self.weights.download_bytes
        return Needs(downloads={"weights": missing}, space=(Space(self.weights.cache, missing),))

    def claims(self) -> Iterator[Claim]:
        cache = Path(self.weights.cache)
        yield from (Scaffold(str(folder)) for folder in (cache / ".locks", cache, *cache.parents))
        for file in self.files:
            yield CachedFile(self.weights.cache, self.weights.repo, self.weights.revision, file)

    def done(self) -> bool:
        return self._files is not None and all(map(self.repo.has, self._files))

    def apply(self, progress: Progress) -> None:
        self.repo.download(self.files, progress.watch(sum(file.size for file in self.files)))
