"""Uninstalls a deployment: lists what would go, then removes that and nothing else."""

import shutil
from collections.abc import Collection
from contextlib import suppress

from msgspec import Struct

from nemoclaw.errors import Failed, NemoclawError, Refused
from nemoclaw.installer import ledger, processes, state
from nemoclaw.installer.applying import Transaction
from nemoclaw.installer.claims import Claim, Folder, Scaffold, adopted, together
from nemoclaw.installer.folders import Home, data_root, homes
from nemoclaw.installer.lock import locked
from nemoclaw.installer.loop import Run
from nemoclaw.installer.node import connect
from nemoclaw.installer.state import Deployment


class Removal(Struct, frozen=True):
    home: Home
    purge: bool
    deployment: Deployment | None  # None where the state file is damaged
    removed: dict[str, int]  # bytes, by description
    kept: dict[str, int]


def prepare_removal(home: Home, purge: bool) -> Removal:
    deployment = _readable(home)
    claims = ledger.claims_of(home)
    # After a plain uninstall there is no deployment, but there is still something to purge.
    unfinished = any(not claim.download for claim in claims)
    if deployment is not None and not unfinished and not (purge and home.path.exists()):
        state.require(home)
    going = _going(home, claims, purge)
    gone = set(going) - adopted(going)
    removed, kept = ([claim for claim in claims if (claim in gone) == wanted] for wanted in (True, False))
    return Removal(home, purge, deployment, _sizes(removed), _sizes(kept))


def uninstall(removal: Removal) -> None:
    home = removal.home
    with locked(home):
        deployment = _readable(home)
        if deployment and deployment.installations:
            peers = dict.fromkeys(peer for each in deployment.installations for peer in each.intent.peers)
            with suppress(NemoclawError):  # what cannot be stopped is a claim too, and is reported as left
                Transaction(home, deployment, connect(tuple(peers)), Run(lambda _: None)).stop()
        processes.stop_all(home)
        if deployment is None:
            state.set_aside(home)
        home.state.unlink(missing_ok=True)
        shutil.rmtree(home.run, ignore_errors=True)
        _remove_claims(home, removal.purge)
        if removal.purge:
            shutil.rmtree(home.path)
            if not homes():
                Folder(str(data_root() / "verified")).remove()


def _readable(home: Home) -> Deployment | None:
    try:
        return state.load(home)
    except Refused as error:
        if error.code != "state_damaged":
            raise
        return None


def _going(home: Home, claims: list[Claim], purge: bool) -> Collection[Claim]:
    shared = ledger.claims_of_others(home)
    going = [claim for claim in claims if claim not in shared and (purge or not claim.download)]
    return dict.fromkeys(sorted(going, key=lambda claim: (isinstance(claim, Scaffold), claim.download)))


def _remove_claims(home: Home, purge: bool) -> None:
    claims = ledger.claims_of(home)
    going = _going(home, claims, purge)
    left: dict[Claim, NemoclawError] = {}
    for claim, members in together(going).items():
        try:
            claim.remove()
        except NemoclawError as error:
            left |= dict.fromkeys(members, error)
    ledger.keep_only(home, [claim for claim in claims if claim in left or not (purge or claim in going)])
    if left:
        reasons: dict[str, dict[str | None, None]] = {}
        for claim, why in left.items():
            reasons.setdefault(why.message, {})[claim.describe()] = None
        raise Failed(
            "uninstall_unfinished",
            " ".join(
                f"{', '.join(filter(None, things)) or 'A folder'} could not be removed: {why}"
                for why, things in reasons.items()
            ),
            f"Once that is mended, `nemoclaw uninstall{' --purge' * purge}` removes what is left.",
        )


def _sizes(claims: Collection[Claim]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for claim in together(claims):
        with suppress(NemoclawError):  # its daemon or its node is away
            if (words := claim.describe()) and (size := claim.size()):
                sizes[words] = sizes.get(words, 0) + size
    return sizes
