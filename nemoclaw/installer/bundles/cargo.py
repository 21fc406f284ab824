"""An artifact that a recipe pins, as something that writes itself to a bundle and takes itself from one."""

import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from nemoclaw.installer import stock
from nemoclaw.installer.bundles.folder import Bundle, Notes, Piece, Watches
from nemoclaw.installer.claims import Claim
from nemoclaw.installer.downloads import disk
from nemoclaw.installer.downloads.disk import Partial
from nemoclaw.installer.downloads.transfer import Source
from nemoclaw.installer.steps.step import Space

Origin = bytes | Path | Callable[[], Source]
"""A source is made when its turn comes, since a registry's tokens last only minutes."""


class Platform(Struct, frozen=True):
    os: str
    architecture: str

    def __str__(self) -> str:
        return f"{self.os}/{self.architecture}"


class Offer(Struct, frozen=True):
    origins: Mapping[Piece, Origin]
    notes: Notes = ()
    caveat: str | None = None


class Delivery(Struct, frozen=True):
    pieces: Sequence[Piece]  # as the pins have them, not as the bundle does
    claims: Sequence[Claim]
    space: Space
    take: Callable[[Watches], None]
    caveat: str | None = None  # what the pins could not prove


class Cargo(ABC):
    """It comes from the recipe and not from a plan, since the exporting machine may have none."""

    engine = False
    """Whether it is one of several builds, of which a machine needs one at most."""

    def __init__(self, pin: str, title: str) -> None:
        self.pin, self.title = pin, title

    def obtainable(self) -> bool:
        """Whether this machine has the means to export it."""
        return True

    @abstractmethod
    def offer(self, scratch: Path) -> Offer:
        """Finds out where each piece can be had, and raises now what would fail later."""

    @abstractmethod
    def delivery(self, bundle: Bundle, notes: Notes) -> Delivery:
        """Changes nothing, and uses no internet."""

    def into_stock(self, bundle: Bundle, pieces: Sequence[Piece]) -> Delivery:
        """For what only an install can put in its place."""
        lacking = [piece for piece in dict.fromkeys(pieces) if not stock.find(piece.digest)]

        def take(watches: Watches) -> None:
            for piece in pieces:
                held, watch = stock.find(piece.digest), watches(piece)
                if held and piece.content.is_in(held, watch):
                    continue
                shutil.rmtree(stock.folder(piece.digest), ignore_errors=True)
                path = stock.draft(piece.digest) / piece.name
                with disk.explained(path), disk.claim(path, watch) as file:
                    file.truncate()
                    partial = Partial(file, piece.content, watch)
                    for data in bundle.read(piece, watch):
                        partial.append(data)
                    partial.publish(path)
                    path.parent.rename(stock.folder(piece.digest))

        claims = [stock.Stocked(piece.digest, self.title) for piece in pieces]
        return Delivery(pieces, claims, Space(str(stock.folder("")), sum(map(bundle.size, lacking))), take)
