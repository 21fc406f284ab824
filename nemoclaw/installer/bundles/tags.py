"""An Ollama tag as cargo, proved from a manifest digest that the recipe knows."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from nemoclaw.errors import Refused
from nemoclaw.installer.adapters.ollama import registry
from nemoclaw.installer.bundles.cargo import Cargo, Delivery, Offer, Origin
from nemoclaw.installer.bundles.folder import Bundle, Notes, Piece, invalid
from nemoclaw.installer.downloads import manifests
from nemoclaw.installer.downloads.transfer import Source
from nemoclaw.serving.specs import Model


class OllamaModel(Cargo):
    def __init__(self, model: Model) -> None:
        super().__init__(str(model.id), str(model.id))
        self.known = model.known_digests

    def offer(self, scratch: Path) -> Offer:
        offered = registry.offer(self.pin)
        if not (root := next((it for it in offered.digests if it in self.known), None)):
            raise Refused(
                "model_changed",
                f"{self.pin} is now {offered.digests[0][:12]}, which is new to the catalog, "
                "so no import could prove it.",
                "Upgrade nemoclaw on both machines.",
            )

        def read(sha256: str) -> bytes:
            # The public registry is not known to answer for a tag's own manifest by digest.
            return registry.manifest(self.pin, None if sha256 == offered.digests[0] else f"sha256:{sha256}")

        blobs, documents = self._pieces(root, read)
        origins: dict[Piece, Origin] = {
            it: partial(Source, f"a layer of {self.pin}", registry.url(self.pin, f"blobs/sha256:{it.digest}"))
            for it in blobs
        }
        return Offer(origins | documents, (root,))

    def delivery(self, bundle: Bundle, notes: Notes) -> Delivery:
        if (root := " ".join(notes)) not in self.known:
            raise invalid(f"The bundle's {self.pin} is {root[:64]!r}, which the recipe does not know.")
        blobs, documents = self._pieces(root, bundle.document)
        return self.into_stock(bundle, [*blobs, *reversed(documents)])

    def _pieces(self, root: str, read: Callable[[str], bytes]) -> tuple[list[Piece], dict[Piece, Origin]]:
        found = list(manifests.walk(root, read))
        blobs = [Piece("layer", it.sha256, it.size) for _, _, manifest in found for it in manifest.blobs]
        return blobs, {Piece("manifest", sha256, len(document)): document for sha256, document, _ in found}
