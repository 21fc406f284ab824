"""The step that passes weights on to a peer, each file as soon as the head has verified it."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from io import FileIO
from pathlib import Path

from msgspec.structs import astuple

from nemoclaw.errors import Failed
from nemoclaw.installer.claims import Claim, PeerFile, Scaffold
from nemoclaw.installer.downloads.hub import HubFile
from nemoclaw.installer.downloads.watch import POLL_SECONDS
from nemoclaw.installer.onsite import weights as far
from nemoclaw.installer.ssh.peer import Peer
from nemoclaw.installer.steps.step import Context, Needs, Progress, Space, Step
from nemoclaw.installer.steps.weights import FetchWeights
from nemoclaw.serving.plan import Weights

_PIECE = 1 << 20
_TRIES = 3  # for one file, each going on from what arrived
_PASSING = {"peer_unreachable", "copy_incomplete", "copy_corrupt"}


class RelayWeights(Step):
    """It runs beside `source`, not after it. `rail` is the peer's address on the fabric."""

    def __init__(
        self, context: Context, node: str, weights: Weights, source: FetchWeights, rail: str
    ) -> None:
        super().__init__(context, node, "weights", f"Receive {weights.repo}")
        self.weights, self.source, self.rail = weights, source, rail
        self._place = weights.cache, weights.repo, weights.revision

    def check(self) -> None:
        if self._missing_bytes():
            self.node.call(far.require_writable, self._place)
            with self._peer.at(self.rail):
                pass

    def needs(self) -> Needs:
        return Needs(space=(Space(self.weights.cache, self._missing_bytes()),))

    def claims(self) -> Iterator[Claim]:
        if not self.done():
            places = Path(self.weights.cache), Path(self.node.places().data)
            folders = {folder for place in places for folder in (place, *place.parents)}
            yield from (Scaffold(str(folder), self.node.id) for folder in folders)
        yield from (PeerFile(self.node.id, self._place, file) for file in self.source.files)

    def done(self) -> bool:
        return bool(self.source.known_files) and not self._lacking(self.source.known_files)

    def apply(self, progress: Progress) -> None:
        lacking = self._lacking(self.source.files)
        waiting = [file for file in self.source.files if file.path in lacking]
        # Files that are there already need only be hashed, and no second connection.
        with self._peer.at(self.rail) if any(lacking.values()) else nullcontext(self._peer) as peer:
            while waiting:
                file = next(filter(self.source.repo.has, waiting), None)
                progress.sleep(0 if file else POLL_SECONDS)
                if file:
                    self._send(peer, file, partial(self._pieces, file, waiting, progress))
                    waiting.remove(file)

    def _send(self, peer: Peer, file: HubFile, pieces: Callable[[int], Iterator[bytes]]) -> None:
        for tries_left in reversed(range(_TRIES)):
            try:
                peer.feed(pieces, far.receive, self._place, astuple(file))
                return
            except Failed as error:
                if not tries_left or error.code not in _PASSING:
                    raise

    def _pieces(
        self, file: HubFile, waiting: list[HubFile], progress: Progress, offset: int
    ) -> Iterator[bytes]:
        total = sum(each.size for each in self.source.files)
        before = total - sum(each.size for each in waiting)
        with FileIO(self.source.repo.blob(file)) as blob:
            blob.seek(offset)
            while data := blob.read(_PIECE):
                progress.sleep()
                yield data
                progress.advance(before + blob.tell(), total)

    @property
    def _peer(self) -> Peer:
        assert isinstance(self.node, Peer)
        return self.node

    def _missing_bytes(self) -> int:
        files = self.source.known_files  # the hub is the head's to ask
        return sum(self._lacking(files).values()) if files else self.weights.download_bytes

    def _lacking(self, files: tuple[HubFile, ...]) -> dict[str, int]:
        return dict(self.node.call(far.lacking, self._place, [astuple(file) for file in files]))
