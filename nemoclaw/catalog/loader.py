"""Reads the packaged, compiled catalog: the only specifications that the product trusts."""

from functools import cache
from pathlib import Path
from typing import TypeVar

import msgspec

from nemoclaw.errors import Refused
from nemoclaw.serving.specs import Catalog

PACKAGED = Path(__file__).parent
Shape = TypeVar("Shape")


class _Envelope(msgspec.Struct):
    digest: str


@cache
def load_catalog() -> Catalog:
    return _read(Catalog)


def packaged_digest() -> str:
    """At a tenth of the cost of loading every definition."""
    return _read(_Envelope).digest


def _read(shape: type[Shape]) -> Shape:
    path = PACKAGED / "catalog.json"
    try:
        return msgspec.json.decode(path.read_bytes(), type=shape)
    except (OSError, msgspec.DecodeError) as error:
        raise Refused(
            "catalog_invalid",
            f"The packaged catalog {path} cannot be read: {error}.",
            "Install nemoclaw again.",
        ) from error
