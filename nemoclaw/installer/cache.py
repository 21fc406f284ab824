"""What we fetched and still hold, who uses it, and the removal of what nobody does."""

import shutil
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import ExitStack, suppress

from msgspec import Struct

from nemoclaw.errors import Failed, NemoclawError
from nemoclaw.installer import ledger, state
from nemoclaw.installer.claims import Claim, Folder, Scaffold, adopted, together
from nemoclaw.installer.folders import Home, data_root, homes
from nemoclaw.installer.lock import locked
from nemoclaw.installer.node import connect
from nemoclaw.installer.opening import open_installation
from nemoclaw.installer.stock import Stocked
from nemoclaw.records import Record


class Use(Record, frozen=True):
    deployment: str
    role: str  # current, pending, rollback; unknown where that cannot be told; other for the user's own use


class Item(Struct, frozen=True):
    description: str
    bytes: int | None  # None while its daemon or its node is away
    uses: tuple[Use, ...]
    claims: tuple[Claim, ...]
    inside: bool = False  # another item's bytes include these


def inventory() -> list[Item]:
    """The largest first. What was claimed and never made is there too, with no bytes."""
    held = {home: ledger.claims_of(home) for home in homes()}
    uses: dict[Claim, list[Use]] = defaultdict(list)
    imported = {claim for claims in held.values() for claim in claims if isinstance(claim, Stocked)}
    for home, claims in held.items():
        for use, needed in _needs(home, claims):
            # An unfinished install may be about to take them, where nothing can be fetched again.
            for claim in {*needed, *(imported if use.role == "pending" else ())}:
                uses[claim].append(use)
    for claim in adopted(claim for claims in held.values() for claim in claims if not uses[claim]):
        uses[claim] = [Use("", "other")]
    groups: dict[tuple[str, tuple[Use, ...]], list[Claim]] = defaultdict(list)
    for claim in dict.fromkeys(claim for claims in held.values() for claim in claims):
        if claim.download and (words := claim.describe()):
            groups[words, tuple(uses[claim])].append(claim)
    items = [Item(words, _size(claims), users, tuple(claims)) for (words, users), claims in groups.items()]
    items += [
        Item(str(it.describe()), _size([it]), (), (it,), True) for home in held for it in _leftovers(home)
    ]
    return sorted(items, key=lambda item: (-(item.bytes or 0), item.description))


def prune(agreed: Collection[Item]) -> None:
    """Removes what was shown and is still unused. The locks keep it from what a running install fetches."""
    shown = {claim for item in agreed for claim in item.claims}
    gone: set[Claim] = set()
    left = []
    with ExitStack() as locks:
        for home in (locked_homes := homes()):
            locks.enter_context(locked(home))
        for item in inventory():
            if not item.uses and shown.issuperset(item.claims):
                try:
                    for claim in together(item.claims):
                        claim.remove()
                    gone.update(item.claims)
                except NemoclawError as error:
                    left.append(f"{item.description} could not be removed: {error.message}")
        for home in locked_homes:
            _forget(home, gone)
    if not homes():
        Folder(str(data_root() / "verified")).remove()
    if left:
        raise Failed("prune_unfinished", " ".join(left), "Mend that, then run `nemoclaw cache prune` again.")


def _needs(home: Home, held: list[Claim]) -> Iterator[tuple[Use, Collection[Claim]]]:
    try:
        deployment = state.load(home)
        if not deployment.installations and not all(claim.download for claim in held):
            yield Use(home.name, "unknown"), held  # an unfinished uninstall may have left it running
        plans = {
            "current": deployment.current,
            "pending": deployment.pending,
            "rollback": deployment.previous,
        }
        for role, installation in plans.items():
            if installation:
                steps = open_installation(installation, home, connect(installation.intent.peers)).steps
                yield Use(home.name, role), {claim for step in steps for claim in step.claims()}
    except NemoclawError:
        yield Use(home.name, "unknown"), held  # what may be needed stays


def _leftovers(home: Home) -> list[Claim]:
    with suppress(NemoclawError):
        deployment = state.load(home)
        if (current := deployment.current) and not deployment.pending:
            adapter = open_installation(current, home, connect(current.intent.peers))
            return adapter.leftovers([each.plan for each in deployment.installations])
    return []


def _size(claims: list[Claim]) -> int | None:
    with suppress(NemoclawError):
        return sum(claim.size() for claim in together(claims))
    return None


def _forget(home: Home, gone: set[Claim]) -> None:
    kept = [claim for claim in ledger.claims_of(home) if claim not in gone]
    if home.state.exists() or not all(isinstance(claim, Scaffold) for claim in kept):
        if gone:
            ledger.keep_only(home, kept)
        return
    for scaffold in set(kept) - ledger.claims_of_others(home):
        scaffold.remove()
    ledger.keep_only(home, [])
    shutil.rmtree(home.notes, ignore_errors=True)
