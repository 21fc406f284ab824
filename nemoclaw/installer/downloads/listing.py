"""The files of a hub revision, as the tree API lists them and as the hub's library saves them."""

import re
from pathlib import Path

import msgspec
from msgspec import Struct

from nemoclaw.errors import Refused
from nemoclaw.records import MALFORMED


class HubFile(Struct, frozen=True):
    """Its path and etag become paths in the cache, so no value exists that could lead out of it."""

    path: str
    size: int
    etag: str
    """The sha256 of an LFS file, else the git blob id."""

    def __post_init__(self) -> None:
        escapes = {"", ".", ".."} & set(self.path.split("/")) or not self.path.isprintable()
        if escapes or self.size < 0 or not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", self.etag):
            raise Refused(
                "hub_listing_invalid",
                f"The model lists a file that is not safe to store: {self.path!r} with hash {self.etag!r}.",
                "Check that HF_ENDPOINT, if it is set, names a hub that you trust.",
            )


class Entry(Struct, frozen=True, omit_defaults=True):
    size: int
    blob_id: str
    lfs_sha256: str | None = None
    lfs_size: int | None = None
    xet_hash: str | None = None


class Listing(Struct, frozen=True):
    """Always a whole revision: the hub's library takes a saved one for all that there is."""

    format_version: int
    files: dict[str, Entry]

    def hub_files(self) -> tuple[HubFile, ...]:
        return tuple(
            HubFile(path, entry.size, entry.lfs_sha256 or entry.blob_id)
            for path, entry in sorted(self.files.items())
        )


FORMAT_VERSION = 1


def load(path: Path) -> Listing | None:
    """The saved listing, unless it is missing, damaged or of another format."""
    try:
        return parse(path.read_bytes())
    except OSError:
        return None


def parse(document: bytes) -> Listing | None:
    try:
        listing = msgspec.json.decode(document, type=Listing)
        listing.hub_files()
    except (*MALFORMED, Refused):
        return None
    return listing if listing.format_version == FORMAT_VERSION else None
