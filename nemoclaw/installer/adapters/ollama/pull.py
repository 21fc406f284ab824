"""The step that has the daemon pull a tag, and holds the result to the digest that was disclosed."""

from collections.abc import Callable, Iterable
from pathlib import Path

from nemoclaw.errors import Failed
from nemoclaw.installer import stock
from nemoclaw.installer.adapters.ollama import registry
from nemoclaw.installer.adapters.ollama.api import Daemon, short
from nemoclaw.installer.adapters.ollama.foreign import store_of
from nemoclaw.installer.adapters.ollama.tags import OllamaTag
from nemoclaw.installer.claims import Claim
from nemoclaw.installer.folders import Home
from nemoclaw.installer.local_http import Count, shaped
from nemoclaw.installer.steps.step import Context, Needs, Progress, Space, Step
from nemoclaw.serving.materializers.ollama import settings_of
from nemoclaw.serving.plan import Archive, CondaPackage
from nemoclaw.serving.versions import at_least
from nemoclaw.units import size

_REMEDIES = {
    "manifest: 412": (
        "engine_too_old",
        "This model needs a newer Ollama. Upgrade it, then run `nemoclaw resume`.",
    ),
    "no space left": ("disk_full", "Free some space in the daemon's store, then run `nemoclaw resume`."),
    "file does not exist": ("model_not_found", "Check the name and its tag."),
}


def pull_note(home: Home, tag: str) -> Path:
    return home.notes / f"pulled-{short(tag).casefold().replace('/', '_')}"


class Pull(Step):
    def __init__(self, context: Context, tag: str, served: Callable[[], bool], after: Iterable[Step]) -> None:
        super().__init__(context, context.plan.head.node, "pull", f"Pull {tag}", after)
        self.tag, self._served = tag, served
        self.settings = settings_of(context.plan)
        self.daemon = Daemon(context.plan.engine_url)
        self._digests = context.pins.get(tag, ())
        self._layers: dict[str, int] = {}
        self._note = pull_note(context.home, tag)

    def check(self) -> None:
        if held := self._held():
            self._digests = self._digests or held
            self._require(held)
        else:
            offer = self._imported() or registry.offer(self.tag)
            self._digests, self._layers = self._digests or offer.digests, offer.layers
            self._require(offer.digests)

    def needs(self) -> Needs:
        notices = []
        if self._digests:
            known = set(self._digests) & set(self.settings.known_digests)
            verdict = "known to the catalog" if known else "new to the catalog"
            notices.append(f"{self.tag} is {self._digests[0][:12]}, {verdict}; any other will be refused.")
        store = self.settings.store or store_of(self.daemon)
        held, imported = self._held(), self._imported()
        missing = 0 if held else self._missing(store)
        if spare := self._repack_bytes():
            notices.append(
                f"Ollama may repack {self.tag} when it first loads it, so {size(spare)} more is needed."
            )
        return Needs(
            downloads={} if imported else {"model": missing},
            space=(Space(store, (missing or 0) + spare),),
            pins={self.tag: self._digests} if self._digests else {},
            notices=tuple(notices),
            fetcher=None if held or imported else "Ollama",
        )

    def claims(self) -> list[Claim]:
        return [] if self.settings.store else [OllamaTag(self.daemon.url, self.tag, True, self._digests)]

    def done(self) -> bool:
        # Once the served model is made it stands alone, and a newer Ollama may repack the tag.
        return self._served() or bool(self.daemon.digests(self.tag) & set(self._digests))

    def apply(self, progress: Progress) -> None:
        # Pulling a tag that is there would delete the user's copy.
        if not self.daemon.rows(self.tag):
            if offer := self._imported():
                self._take(offer, progress)
            else:
                self._pull(self.tag, progress)
        pulled = tuple(self.daemon.digests(self.tag))
        if self.settings.store:
            self._note.parent.mkdir(exist_ok=True)
            self._note.write_text(" ".join(pulled))
        self._require(pulled)

    def _imported(self) -> registry.Offer | None:
        if not (known := stock.held().intersection(self.settings.known_digests)):
            return None
        from nemoclaw.installer.adapters.ollama.imported import find

        pins = self.context.pins.get(self.tag)
        return find(sorted(known.intersection(pins or known)))

    def _take(self, offer: registry.Offer, progress: Progress) -> None:
        from nemoclaw.installer.adapters.ollama.imported import served

        passing = f"/nemoclaw/importing-{self.context.home.name}:latest"
        with served(offer) as address:
            self._pull(address + passing, progress)
        self.daemon.copy(address + passing, self.tag)
        for model in self.daemon.stored():
            if model.name.endswith(passing):  # a killed run's too
                self.daemon.delete(model.name)

    def _pull(self, name: str, progress: Progress) -> None:
        layers: dict[str, tuple[int, int]] = {}
        try:
            for line in self.daemon.run("pull", {"model": name, "insecure": registry.on_loopback(name)}):
                progress.sleep()
                if "total" in line:
                    counts = [line.get("completed", 0), line["total"]]
                    layers[str(line.get("digest"))] = shaped(counts, tuple[Count, Count])
                    progress.advance(*map(sum, zip(*layers.values(), strict=True)))
                elif str(line.get("status")).startswith("verifying"):
                    progress.phase("verifying")
        except Failed as error:
            known = (remedy for words, remedy in _REMEDIES.items() if words in error.message)
            code, hint = next(known, ("pull_failed", "Run `nemoclaw resume`; what arrived is kept."))
            raise Failed(code, f"Ollama could not pull {self.tag}: {error.message}", hint) from error

    def _held(self) -> tuple[str, ...]:
        """The tag's digests in the store. Our own daemon may be down, so for it we kept a note."""
        if self.settings.store is None:
            # While it is down, that is the one problem: an agreed tag is not sought elsewhere.
            return tuple(self.daemon.digests(self.tag)) if self.daemon.version() else self._digests
        there = self._note.exists() and Path(self.settings.store).exists()
        return tuple(self._note.read_text().split()) if there else ()

    def _repack_bytes(self) -> int:
        """From 0.40 a first load may write a second copy of the weights; plain Qwen3 is spared."""
        if self.tag.startswith("qwen3:") or not at_least(self._version(), "0.40"):
            return 0
        return sum(self._layers.values()) or self.settings.download_bytes or 0

    def _version(self) -> object:
        head = self.context.plan.head
        if self.settings.store is None:
            return self.daemon.version()
        if self.settings.source == "binary":
            return (report := self.context.reports.get(head.node)) and report.value(
                "host.ollama.binary_version"
            )
        return next(it.title.split()[-1] for it in head.artifacts if isinstance(it, Archive | CondaPackage))

    def _missing(self, store: str | None) -> int | None:
        total = sum(self._layers.values()) or self.settings.download_bytes
        if total is None or store is None:
            return total
        # Partial layers are sparse files, so their blocks tell what has arrived.
        blobs = (Path(store, "blobs").glob(f"{digest.replace(':', '-')}*") for digest in self._layers)
        try:
            return max(0, total - sum(path.stat().st_blocks * 512 for paths in blobs for path in paths))
        except OSError:
            return total

    def _require(self, found: tuple[str, ...]) -> None:
        if not set(found) & set(self._digests):
            raise Failed(
                "model_changed",
                f"{self.tag} is now {found[0][:12] if found else 'missing'}, "
                f"not the {self._digests[0][:12]} that was agreed to.",
                "Run `nemoclaw install --upgrade` to see and accept the new one.",
            )
