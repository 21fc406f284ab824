"""Each deployment's list of what nemoclaw made for it. A thing goes when its last user does."""

import threading
from collections.abc import Iterable

import msgspec

from nemoclaw.errors import Refused
from nemoclaw.installer.adapters.ollama.tags import OllamaTag
from nemoclaw.installer.boot.claim import BootUnit
from nemoclaw.installer.claims import CachedFile, Claim, Folder, PeerFile, Scaffold
from nemoclaw.installer.containers.claims import Containers, PulledImage, Volume
from nemoclaw.installer.folders import Home, data_root, homes, write_private
from nemoclaw.installer.stock import Stocked
from nemoclaw.records import MALFORMED

_Kinds = (
    Stocked
    | Containers
    | PulledImage
    | Volume
    | Folder
    | Scaffold
    | CachedFile
    | PeerFile
    | OllamaTag
    | BootUnit
)
_writing = threading.Lock()


def claims_of(home: Home) -> list[Claim]:
    try:
        return list(msgspec.json.decode(home.claims.read_bytes(), type=list[_Kinds]))
    except FileNotFoundError:
        return []
    except MALFORMED as error:  # taken as empty, it would be overwritten, and what it shares be purged
        raise Refused(
            "state_damaged",
            f"{home.claims}, the list of what nemoclaw made, is damaged: {error}.",
            f"Restore it, or delete it; what it listed, in {data_root()} and the Hugging Face cache, "
            "is then yours to remove.",
        ) from error


def claims_of_others(home: Home) -> set[Claim]:
    return {claim for other in homes() if other != home for claim in claims_of(other)}


def enter(home: Home, wanted: Iterable[Claim]) -> None:
    """Records what we are about to make or made for another deployment, never what was there before."""
    with _writing:
        held = claims_of(home)
        if unlisted := set(wanted).difference(held):
            shared = claims_of_others(home)
            if new := [claim for claim in unlisted if claim in shared or not claim.exists()]:
                write_private(home.claims, msgspec.json.encode(held + new))


def keep_only(home: Home, claims: list[Claim]) -> None:
    if claims:
        write_private(home.claims, msgspec.json.encode(claims))
    else:
        home.claims.unlink(missing_ok=True)
