"""The base of every frozen value that is stored or printed, and its one way to and from JSON."""

from typing import Any

import msgspec

from nemoclaw.digests import digest

# All that decoding raises for bad input: bytes that are not UTF-8 and deep nesting are no DecodeError.
MALFORMED = (msgspec.DecodeError, ValueError, RecursionError)


class Record(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True, forbid_unknown_fields=True):
    """Defaults are left out of the JSON, so a new optional field changes no existing digest."""


def to_json(value: object) -> Any:
    return msgspec.json.decode(msgspec.json.encode(value))


def digest_of(value: object) -> str:
    return digest(msgspec.to_builtins(value))
