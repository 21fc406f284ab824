"""Reads the packaged, compiled catalog: the only specifications that the product trusts."""

from functools import cache
from pathlib import Path

import msgspec

from nemoclaw.errors import Refused
from nemoclaw.serving.specs import Catalog

PACKAGED = Path(__file__).parent


@cache
def load_catalog() -> Catalog:
    path = PACKAGED / "catalog.json"
    try:
        return msgspec.json.decode(path.read_bytes(), type=Catalog)
    except (OSError, msgspec.DecodeError) as error:
        raise Refused(
            "catalog_invalid",
            f"The packaged catalog {path} cannot be read: {error}.",
            "Install nemoclaw again.",
        ) from error
