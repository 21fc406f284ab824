"""Reads an NInfer release ZIP and its manifests, unpacking nothing. A fault raises ValueError."""

import io
import stat
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from nemoclaw.readiness import ninfer_contract as contract
from nemoclaw.readiness.ninfer_contract import Identity

MAX_ENTRIES = 20_000
MAX_UNPACKED_BYTES = 16 * 2**30
_MAX_READ_BYTES = 8 * 2**20
_MAX_MANIFEST_BYTES = 2**20
_MANIFEST = "engine-manifest.json"

Files = dict[str, zipfile.ZipInfo]  # by their path below the engine's folder


class Release(NamedTuple):
    identity: Identity
    channel: str
    sha256: str  # as the release manifest states it; hashing a gigabyte is left to the installer
    server: str  # its file name


class _Bounded(io.FileIO):
    """zipfile reads the directory in one piece, however large it claims to be."""

    def read(self, size: int | None = -1) -> bytes:
        if size and size > _MAX_READ_BYTES:
            raise ValueError(f"has a directory of {size:,} bytes; the limit is {_MAX_READ_BYTES:,}")
        return super().read(size)


@contextmanager
def opened(path: Path) -> Iterator[tuple[zipfile.ZipFile, Files]]:
    """The archive, once every entry is known to be safe to unpack."""
    try:
        with _Bounded(path) as file, zipfile.ZipFile(file) as archive:
            yield archive, _engine_files(archive.infolist())
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise ValueError(f"is no whole ZIP ({error})") from error


def read_release(path: Path) -> Release:
    with opened(path) as (archive, files), archive.open(files[_MANIFEST]) as file:
        inner = contract.parse(file.read(_MAX_MANIFEST_BYTES))
    contract.require_known_contract(inner)
    identity = contract.identity(inner)
    outer = _release_manifest(path, identity)
    if (size := path.stat().st_size) != outer.get("sizeBytes"):
        raise ValueError(f"has {size} bytes, but its release manifest says {outer.get('sizeBytes')}")
    # The manifest names the executables too, but nothing that it says is ever run.
    for suffix in contract.SUFFIXES:
        if {contract.SERVER + suffix, contract.INSPECTOR + suffix} <= files.keys():
            channel = contract.text(outer, "channel", "preview|stable")
            sha256 = contract.text(outer, "sha256", "[0-9a-f]{64}")
            return Release(identity, channel, sha256, contract.SERVER + suffix)
    raise ValueError(f"lacks {contract.SERVER} or {contract.INSPECTOR}")


def _release_manifest(archive: Path, identity: Identity) -> dict[str, Any]:
    name = f"release-manifest-{identity.architecture}.json"
    if not (path := archive.with_name(name)).is_file():
        raise ValueError(f"has no {name} beside it")
    try:
        with path.open("rb") as file:
            document = contract.parse(file.read(_MAX_MANIFEST_BYTES))
        if (other := contract.identity(document)) != identity:
            raise ValueError(f"is for {' '.join(other)}, not {' '.join(identity)}")
    except ValueError as error:
        raise ValueError(f"does not go with {name}, which {error}") from error
    return document


def _engine_files(entries: list[zipfile.ZipInfo]) -> Files:
    if len(entries) > MAX_ENTRIES:
        raise ValueError(f"has {len(entries):,} entries; the limit is {MAX_ENTRIES:,}")
    if (size := sum(entry.file_size for entry in entries)) > MAX_UNPACKED_BYTES:
        raise ValueError(f"unpacks to {size:,} bytes; the limit is {MAX_UNPACKED_BYTES:,}")
    files = {}
    for entry in entries:
        name = entry.filename.replace("\\", "/")  # as Windows PowerShell writes them
        path = PurePosixPath(name)
        faults = {
            "leads outside": path.is_absolute() or ".." in path.parts or ":" in name,
            "is not a plain file": stat.S_IFMT(entry.external_attr >> 16)
            not in {0, stat.S_IFREG, stat.S_IFDIR},
            "is there twice": path in files,
            "is encrypted": entry.flag_bits & 1,
            # zipfile puts no bound on what one read of the other methods expands to.
            "is not deflated": entry.compress_type not in {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED},
        }
        if fault := next((words for words, found in faults.items() if found), None):
            raise ValueError(f"holds {name[:100]!r}, which {fault}")
        if not name.endswith("/"):
            files[path] = entry
    tops = [path.parent for path in files if path.name == _MANIFEST]
    if len(tops) != 1:
        raise ValueError(f"holds {len(tops)} files named {_MANIFEST}, not one")
    top = tops[0]
    return {str(path.relative_to(top)): entry for path, entry in files.items() if top in path.parents}
