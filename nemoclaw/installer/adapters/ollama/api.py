"""The calls that we make to an Ollama daemon."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from nemoclaw.errors import Failed
from nemoclaw.installer import local_http
from nemoclaw.records import MALFORMED

# Ollama sends nothing while it verifies or converts tens of gigabytes.
SILENCE_SECONDS = 1800


class Model(msgspec.Struct, frozen=True):
    """A row of the daemon's list of stored models, or of loaded ones."""

    name: str
    digest: str
    size: int = 0
    size_vram: int = 0
    context_length: int | None = None


class _Listing(msgspec.Struct):
    models: list[Model] | None


class Daemon:
    def __init__(self, url: str) -> None:
        self.url = url

    def version(self) -> str | None:
        """None where no daemon answers."""
        try:
            return (
                str(local_http.call(f"{self.url}/api/version", timeout=5).json.get("version") or "") or None
            )
        except Failed:
            return None

    def stored(self) -> list[Model]:
        return self._list("tags")

    def loaded(self) -> list[Model]:
        return self._list("ps")

    def rows(self, name: str) -> list[Model]:
        """From 0.40 a name may be listed once for each runner. Names match in any letter case."""
        return [model for model in self.stored() if model.name.casefold() == short(name).casefold()]

    def digests(self, name: str) -> set[str]:
        return {model.digest for model in self.rows(name)}

    def show(self, name: str) -> dict[str, Any]:
        return self._call("show", {"model": name}).json

    def upload(self, sha256: str, path: Path) -> None:
        blob = f"{self.url}/api/blobs/sha256:{sha256}"
        if local_http.call(blob, method="HEAD").status != 200:
            with path.open("rb") as file:
                self._call(f"blobs/sha256:{sha256}", file, SILENCE_SECONDS)

    def run(self, route: str, request: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """The progress of a pull or a create, which has worked only if its last word says so."""
        last: dict[str, Any] = {}
        for last in local_http.stream(f"{self.url}/api/{route}", request, timeout=SILENCE_SECONDS):
            yield last
        if last.get("status") != "success":
            raise Failed("engine_error", "the daemon stopped before it was done", "Run `nemoclaw resume`.")

    def keep(self, name: str, timeout: float, seconds: int | None = None) -> None:
        """Loads the model for that long, or for the daemon's own default; zero unloads it."""
        self._call(
            "generate", {"model": name} | ({} if seconds is None else {"keep_alive": seconds}), timeout
        )

    def copy(self, source: str, name: str) -> None:
        self._call("copy", {"source": source, "destination": name}, 60)

    def delete(self, name: str) -> None:
        if self.rows(name):
            self._call("delete", {"model": name}, 60, "DELETE")

    def _list(self, route: str) -> list[Model]:
        try:
            return msgspec.json.decode(self._call(route).body, type=_Listing).models or []
        except MALFORMED as error:
            raise Failed(
                "engine_error",
                f"{self.url} does not answer as Ollama does: {error}.",
                "Check what listens there.",
            ) from error

    def _call(
        self, route: str, body: object = None, timeout: float = 10, method: str | None = None
    ) -> local_http.Answer:
        answer = local_http.call(f"{self.url}/api/{route}", body, method=method, timeout=timeout)
        if answer.status >= 300:
            raise Failed(
                "engine_error",
                f"Ollama answered {answer.complaint}",
                "See `nemoclaw logs`.",
            )
        return answer


def short(name: str) -> str:
    """A name as the daemon lists it."""
    return name.removeprefix("registry.ollama.ai/").removeprefix("library/")
