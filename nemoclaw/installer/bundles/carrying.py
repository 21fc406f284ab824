"""Exports a preset into a bundle, and imports a bundle once every byte has been held to the packaged pins."""

import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path

import msgspec
from msgspec import Struct

from nemoclaw.errors import Failed, NemoclawError, Refused
from nemoclaw.installer import ledger
from nemoclaw.installer.bundles.cargo import Cargo, Delivery, Origin, Platform
from nemoclaw.installer.bundles.contents import cargo_of, this_platform
from nemoclaw.installer.bundles.folder import Bundle, Entry, Index, Notes, Piece, Watches, invalid
from nemoclaw.installer.downloads import disk, transfer
from nemoclaw.installer.downloads.disk import Partial
from nemoclaw.installer.downloads.watch import Watch
from nemoclaw.installer.events import Event
from nemoclaw.installer.folders import Home, disk_errors
from nemoclaw.installer.lock import locked
from nemoclaw.installer.node import LocalNode
from nemoclaw.installer.steps.step import Run, Space
from nemoclaw.serving.specs import Catalog, Preset
from nemoclaw.units import size

_AT_ONCE = 4


class Carried(Struct, frozen=True, rename="camel"):
    presets: tuple[str, ...]
    platform: str
    artifacts: dict[str, int]  # bytes, by title
    notices: tuple[str, ...]


def export(
    catalog: Catalog, preset: Preset, platform: Platform, with_engine: bool, folder: Path, run: Run
) -> Carried:
    """Straight into the bundle: this machine needs no room for a second copy, and keeps none."""
    bundle, pinned = Bundle(folder), list(cargo_of(catalog.recipe_of(preset), platform))
    engines = [it for it in pinned if it.engine and with_engine and it.obtainable()][:1]
    cargo = [*engines, *(it for it in pinned if not it.engine)]
    disk.require_writable(folder)
    with _again("export"), tempfile.TemporaryDirectory() as scratch:
        offers = {it: it.offer(Path(tempfile.mkdtemp(dir=scratch))) for it in cargo}
        sizes = {bundle.path(piece): piece.size for it in offers.values() for piece in it.origins}
        _require_room([Space(str(folder), sum(map(transfer.remaining, sizes, sizes.values())))])
        for each, offer in offers.items():
            total = sum(piece.size or 0 for piece in offer.origins)
            with ThreadPoolExecutor(_AT_ONCE) as pool, _job(run, f"Export {each.title}", total) as watches:
                jobs = [
                    pool.submit(_put, bundle, it, origin, watches(it)) for it, origin in offer.origins.items()
                ]
                for job in as_completed(jobs):
                    job.result()
        _enter(bundle, preset, Entry(str(platform), {it.pin: offer.notes for it, offer in offers.items()}))
    notices = [offer.caveat for offer in offers.values() if offer.caveat]
    if not engines and not catalog.recipe_of(preset).spec.runtime.image:
        notices.append("The bundle holds no engine: the other machine must have its own.")
    weights = {it.title: sum(map(bundle.size, offer.origins)) for it, offer in offers.items()}
    return Carried((preset.id,), str(platform), weights, tuple(notices))


def import_(catalog: Catalog, folder: Path, home: Home, run: Run) -> Carried:
    bundle = Bundle(folder)
    presets = bundle.index().presets
    deliveries = _deliveries(catalog, bundle, presets)
    for piece in (piece for delivery in deliveries.values() for piece in delivery.pieces):
        bundle.require(piece)
    _require_room(delivery.space for delivery in deliveries.values())
    sizes = {it: sum(map(bundle.size, delivery.pieces)) for it, delivery in deliveries.items()}
    with locked(home), _again("import"):
        # All of it before any of it is kept, so that a bad bundle changes nothing.
        with _job(run, "Check the bundle against the packaged pins", sum(sizes.values())) as watches:
            for piece in {piece for delivery in deliveries.values() for piece in delivery.pieces}:
                for _ in bundle.read(piece, watches(piece)):
                    pass
        for cargo, delivery in deliveries.items():
            with _job(run, f"Import {cargo.title}", sizes[cargo]) as watches:
                ledger.enter(home, delivery.claims)
                delivery.take(watches)
    notices = tuple(delivery.caveat for delivery in deliveries.values() if delivery.caveat)
    return Carried(
        tuple(presets), str(this_platform()), {it.title: count for it, count in sizes.items()}, notices
    )


def _deliveries(catalog: Catalog, bundle: Bundle, presets: Mapping[str, Entry]) -> dict[Cargo, Delivery]:
    """The index only says which of the packaged pins to look for."""
    here = this_platform()
    found: dict[str, tuple[Cargo, Notes]] = {}
    if not presets:
        raise invalid(f"{bundle.index_path} names no preset.")
    for name, entry in presets.items():
        if entry.platform != str(here):
            raise Refused(
                "bundle_mismatch",
                f"The bundle has {name} for {entry.platform}, and this machine is {here}.",
                f"Export it again with --platform {here}.",
            )
        preset = catalog.presets.get(name)
        pinned = {it.pin: it for it in cargo_of(catalog.recipe_of(preset), here)} if preset else {}
        required = {pin for pin, cargo in pinned.items() if not cargo.engine}
        if not preset or not required <= entry.artifacts.keys() <= pinned.keys():
            raise Refused(
                "bundle_mismatch",
                f"The bundle's {name} is not what this nemoclaw pins under that name.",
                "Export it again with the same version of nemoclaw as here.",
            )
        found |= {pin: (pinned[pin], notes) for pin, notes in entry.artifacts.items()}
    return {cargo: cargo.delivery(bundle, notes) for cargo, notes in found.values()}


def _put(bundle: Bundle, piece: Piece, origin: Origin, watch: Watch) -> None:
    path = bundle.path(piece)
    watch.wait()
    with disk.explained(path), disk.claim(path, watch) as file:
        if not piece.content.is_in(path, watch):
            partial = Partial(file, piece.content, watch)
            _fill(partial, piece, origin, watch)
            partial.publish(path)
    watch.progress(bundle.size(piece))


def _fill(partial: Partial, piece: Piece, origin: Origin, watch: Watch) -> None:
    while callable(origin):
        before = partial.size
        try:
            return transfer.fill(partial, origin(), piece.content, watch)
        except Failed as error:
            if error.details.get("status") != 401 or partial.size <= before:  # else only its token ran out
                raise
    partial.clear()
    if isinstance(origin, bytes):
        partial.append(origin)
    else:
        with FileIO(origin) as file:
            for data in disk.pieces(file, watch):
                partial.append(data)
    if partial.digest != piece.digest:
        partial.clear()
        raise Failed(
            "download_corrupt", f"{origin!s} is no longer {piece.name}.", "Delete it, then export again."
        )
    return None


def _enter(bundle: Bundle, preset: Preset, entry: Entry) -> None:
    """Last, so that an unfinished export is no bundle."""
    presets: dict[str, Entry] = {}
    with suppress(Refused):
        presets = bundle.index().presets
    draft = bundle.index_path.with_suffix(".new")
    draft.write_bytes(msgspec.json.encode(Index(1, presets | {preset.id: entry})))
    draft.replace(bundle.index_path)


def _require_room(spaces: Iterable[Space]) -> None:
    needed: Counter[int] = Counter()
    for space in spaces:
        if filesystem := space.path and LocalNode().filesystem(str(Path(space.path).absolute())):
            needed[filesystem.device] += space.bytes
            if (count := needed[filesystem.device]) > filesystem.free:
                raise Refused(
                    "disk_full",
                    f"This needs {size(count)} on {filesystem.mount}, "
                    f"which has {size(filesystem.free)} free.",
                    f"Free {size(count - filesystem.free)} there.",
                )


@contextmanager
def _job(run: Run, title: str, total: int) -> Iterator[Watches]:
    began, cancel, counting = time.monotonic(), threading.Event(), threading.Lock()
    counts: Counter[Piece | None] = Counter()  # under None, their sum

    def watches(piece: Piece) -> Watch:
        def progress(count: int) -> None:
            with counting:
                counts[None] += count - counts[piece]
                counts[piece] = count
                if not cancel.is_set():
                    run.emit(Event("progress", title, title, bytes=counts[None], total_bytes=total))

        return Watch(progress, cancel, run.limit)

    run.emit(Event("started", title, title))
    try:
        yield watches
    except BaseException:
        with counting:
            cancel.set()
        run.emit(Event("failed", title, title))
        raise
    run.emit(Event("done", title, title, seconds=round(time.monotonic() - began, 3)))


@contextmanager
def _again(verb: str) -> Iterator[None]:
    """The downloader's hints are for an install."""
    try:
        with disk_errors():
            yield
    except NemoclawError as error:
        error.hint = error.hint.replace("`nemoclaw resume`", f"the {verb} again")
        raise
