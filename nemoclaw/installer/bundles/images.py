"""A container image as cargo, proved from its pinned digest down to each layer."""

import json
import tarfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from nemoclaw.errors import Refused
from nemoclaw.installer.bundles.cargo import Cargo, Delivery, Offer, Origin, Platform
from nemoclaw.installer.bundles.folder import Bundle, Notes, Piece, Watches
from nemoclaw.installer.bundles.registry import Repository
from nemoclaw.installer.containers.claims import PulledImage
from nemoclaw.installer.containers.daemon import Daemon, imported_name
from nemoclaw.installer.containers.preparing import room_for
from nemoclaw.installer.downloads import manifests
from nemoclaw.installer.downloads.manifests import Descriptor, Manifest
from nemoclaw.installer.node import LocalNode, node_named
from nemoclaw.installer.steps.step import Space
from nemoclaw.serving.plan import Image


class ContainerImage(Cargo):
    def __init__(self, image: Image, platform: Platform) -> None:
        super().__init__(image.ref, image.ref.partition("@")[0])
        self.image, self.platform = image, platform

    def offer(self, scratch: Path) -> Offer:
        repository = Repository(self.title)
        documents, manifest = self._resolve(repository.manifest)
        origins: dict[Piece, Origin] = {
            _piece(blob): partial(repository.blob, blob.sha256) for blob in manifest.blobs
        }
        return Offer(origins | documents)

    def delivery(self, bundle: Bundle, notes: Notes) -> Delivery:
        _, manifest = self._resolve(bundle.document)
        node = node_named(LocalNode.id)
        report = node.report()
        if not report.value("host.docker.version"):
            raise Refused(
                "docker_unreachable",
                f"The image {self.title} goes into Docker, which cannot be reached.",
                "`nemoclaw doctor` says what is wrong.",
            )
        daemon = Daemon(node, str(report.value("host.docker.endpoint")))

        def take(watches: Watches) -> None:
            if daemon.image(self.image.ref) is None:
                _load(daemon, _archive(bundle, manifest, imported_name(self.image.ref), watches))
            if daemon.image(self.image.ref) is None:
                raise daemon.refusal(f"the load ended without {self.image.ref}")

        space = Space(None, 0) if daemon.image(self.image.ref) else room_for(self.image, report)
        claim = PulledImage(node.id, daemon.endpoint, self.image.ref)
        return Delivery([_piece(blob) for blob in manifest.blobs], [claim], space, take)

    def _resolve(self, read: Callable[[str], bytes]) -> tuple[dict[Piece, Origin], Manifest]:
        def for_us(it: Descriptor) -> bool:
            return (it.platform.get("os"), it.platform.get("architecture")) == (
                "linux",
                self.platform.architecture,
            )

        documents: dict[Piece, Origin] = {}
        for sha256, document, manifest in manifests.walk(self.pin.rpartition(":")[2], read, for_us):
            documents[Piece("a manifest", sha256, len(document))] = document
            if manifest.config:
                return documents, manifest
        raise Refused(
            "image_not_found",
            f"{self.title} has no image for linux/{self.platform.architecture}.",
            "Name the other machine's platform with --platform.",
        )


def _piece(blob: Descriptor) -> Piece:
    return Piece("a part of the image", blob.sha256, blob.size)


def _archive(bundle: Bundle, manifest: Manifest, name: str, watches: Watches) -> Iterator[bytes]:
    """What `docker load` reads. Docker holds each unpacked layer to the configuration's diff id."""

    def member(path: str, size: int, content: Iterator[bytes]) -> Iterator[bytes]:
        header = tarfile.TarInfo(path)
        header.size = size
        yield header.tobuf()
        yield from content
        yield bytes(-size % tarfile.BLOCKSIZE)

    for piece in dict.fromkeys(map(_piece, manifest.blobs)):
        yield from member(piece.digest, bundle.size(piece), bundle.read(piece, watches(piece)))
    # Last, so that a stream which a wrong hash has cut short loads nothing.
    *layers, configuration = (blob.sha256 for blob in manifest.blobs)
    index = json.dumps([{"Config": configuration, "RepoTags": [name], "Layers": layers}]).encode()
    yield from member("manifest.json", len(index), iter([index]))
    yield bytes(2 * tarfile.BLOCKSIZE)


def _load(daemon: Daemon, archive: Iterator[bytes]) -> None:
    """Not the SDK's own load, whose time limit a large image outlasts."""
    with daemon.api() as api:
        url = f"{api.base_url}/v{api.api_version}/images/load?quiet=1"
        answer = api.post(
            url, filter(None, archive), headers={"Content-Type": "application/x-tar"}, timeout=None
        )
    if not answer.ok or '"errorDetail"' in answer.text:
        raise daemon.refusal(answer.text)
