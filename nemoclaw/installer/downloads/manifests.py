"""A registry's manifests, in which each document pins the next by its digest."""

import hashlib
from collections.abc import Callable, Iterator
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from nemoclaw.errors import Refused
from nemoclaw.records import MALFORMED

MEDIA_TYPES = (
    "application/vnd.docker.distribution.manifest.v2+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.oci.image.index.v1+json",
)


class Descriptor(Struct, frozen=True):
    digest: Annotated[str, Meta(pattern=r"^sha256:[0-9a-f]{64}\Z")]
    size: int = 0
    platform: dict[str, object] = {}

    @property
    def sha256(self) -> str:
        return self.digest.removeprefix("sha256:")


class Manifest(Struct, frozen=True):
    config: Descriptor | None = None
    layers: list[Descriptor] = []
    manifests: list[Descriptor] = []  # in an index: one for each platform, or for each of Ollama's runners

    @property
    def blobs(self) -> list[Descriptor]:
        return [*self.layers, *filter(None, [self.config])]


def parse(document: bytes) -> Manifest:
    """An empty one for what is no manifest."""
    try:
        return msgspec.json.decode(document, type=Manifest)
    except MALFORMED:
        return Manifest()


def walk(
    sha256: str, read: Callable[[str], bytes], wanted: Callable[[Descriptor], bool] = lambda _: True
) -> Iterator[tuple[str, bytes, Manifest]]:
    """The manifest of that hash and the wanted ones below it, each proved by the one above."""
    document = read(sha256)
    if (found := hashlib.sha256(document).hexdigest()) != sha256:
        raise Refused(
            "download_corrupt",
            f"The manifest {sha256[:12]} came with the hash {found[:12]}.",
            "Try again. If it happens again, something on the way is changing it.",
        )
    manifest = parse(document)
    yield sha256, document, manifest
    for child in filter(wanted, manifest.manifests):
        yield from walk(child.sha256, read, wanted)
