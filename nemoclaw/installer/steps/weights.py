"""The step that brings a hub model's files into the Hugging Face cache, and proves them a whole model."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from nemoclaw.errors import Failed
from nemoclaw.installer.claims import CachedFile, Claim, Scaffold, hub_repo
from nemoclaw.installer.downloads.hub import HubFile, HubRepo
from nemoclaw.installer.steps.step import Context, Needs, Progress, Space, Step
from nemoclaw.serving.plan import Weights

_SAFETENSORS = ".safetensors"
# What repositories keep beside their safetensors: the same weights for other runtimes, and training logs.
_SPARE = (
    r"(onnx|openvino|coreml|metal|original|runs)/.*"
    r"|.*\.(onnx|onnx_data|gguf|tflite)"
    r"|(pytorch_model|tf_model|flax_model|rust_model|consolidated)[^/]*"
)


class FetchWeights(Step):
    def __init__(self, context: Context, node: str, weights: Weights, inspect: bool = True) -> None:
        """`inspect` is off where a later step has the engine's own inspector do it."""
        super().__init__(context, node, "weights", f"Fetch {weights.repo}")
        self.weights = weights
        self.repo = hub_repo(weights.cache, weights.repo, weights.revision)
        pinned = tuple(HubFile(file.path, file.size, file.git_sha1 or file.sha256) for file in weights.files)
        self.known_files = pinned or needed(self.repo.saved_files() or ())
        self._inspected = not inspect

    @property
    def files(self) -> tuple[HubFile, ...]:
        self.known_files = self.known_files or needed(self.repo.files())
        return self.known_files

    def check(self) -> None:
        if missing := [file for file in self.files if self.repo.remaining(file)]:
            self.repo.check_access(max(missing, key=lambda file: file.size))

    def needs(self) -> Needs:
        missing = (
            sum(map(self.repo.remaining, self.known_files))
            if self.known_files
            else self.weights.download_bytes
        )
        return Needs(downloads={"weights": missing}, space=(Space(self.weights.cache, missing),))

    def claims(self) -> Iterator[Claim]:
        return claims_on(self.weights.cache, self.repo, self.files)

    def done(self) -> bool:
        try:
            return bool(self.known_files) and all(map(self.repo.has, self.known_files)) and self._inspect()
        except Failed:
            return False  # so that `apply` says what is wrong, however often it is resumed

    def apply(self, progress: Progress) -> None:
        self.repo.download(self.files, progress.watch(sum(file.size for file in self.files)))
        self._inspect()

    def _inspect(self) -> bool:
        """Reads only headers. Matching hashes prove the download, not that the repository holds a model."""
        if not self._inspected:
            from nemoclaw.installer.inspection import FORMATS, inspect_artifact

            alone = tuple(each.suffix for each in FORMATS if each.suffix != _SAFETENSORS)
            served = (file.path for file in self.weights.files if file.path.endswith(alone))
            inspect_artifact(self.repo.snapshot / next(served, ""))
            self._inspected = True
        return True


def claims_on(cache: str, repo: HubRepo, files: Iterable[HubFile]) -> Iterator[Claim]:
    yield from (Scaffold(str(folder)) for folder in (Path(cache, ".locks"), cache, *Path(cache).parents))
    yield from (CachedFile(cache, repo.repo, repo.revision, file) for file in files)


def needed(files: Sequence[HubFile]) -> tuple[HubFile, ...]:
    """Of a whole repository, what an engine reads."""
    kept = tuple(file for file in files if not re.fullmatch(_SPARE, file.path))
    return kept if any(file.path.endswith(_SAFETENSORS) for file in kept) else tuple(files)
