"""Our claim on a model that we added to an Ollama daemon that is not ours."""

from nemoclaw.installer.adapters.ollama.api import Daemon
from nemoclaw.installer.claims import Claim


class OllamaTag(Claim, frozen=True, tag="ollama-tag"):
    url: str
    name: str
    pulled: bool = False
    digests: tuple[str, ...] = ()  # of what we pulled; once the user has pulled it anew, it is theirs

    @property
    def download(self) -> bool:
        return self.pulled

    def describe(self) -> str:
        return f"{self.name} in the Ollama daemon at {self.url}"

    def exists(self) -> bool:
        return bool(Daemon(self.url).rows(self.name))

    def size(self) -> int:
        daemon = Daemon(self.url)
        return sum(model.size for model in daemon.rows(self.name)) if daemon.version() else 0

    def remove(self) -> None:
        daemon = Daemon(self.url)
        if not self.pulled or daemon.digests(self.name) & set(self.digests):
            daemon.delete(self.name)
