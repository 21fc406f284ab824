"""A hub model's files as cargo."""

import hashlib
import re
from functools import cache, partial
from pathlib import Path

import msgspec

from nemoclaw.installer.bundles.cargo import Cargo, Delivery, Offer, Origin
from nemoclaw.installer.bundles.folder import Bundle, Notes, Piece, Watches, invalid
from nemoclaw.installer.claims import hub_repo
from nemoclaw.installer.downloads import disk, listing
from nemoclaw.installer.downloads.commits import cached_commit, published_commit
from nemoclaw.installer.downloads.hub import HubFile, HubRepo, default_cache
from nemoclaw.installer.downloads.hub_api import HubApi
from nemoclaw.installer.downloads.transfer import Source
from nemoclaw.installer.steps.step import Space
from nemoclaw.installer.steps.weights import claims_on, needed
from nemoclaw.serving.specs import Model


class _HubModel(Cargo):
    def __init__(self, model: Model) -> None:
        super().__init__(f"{model.id}@{model.revision or model.files[0].sha256}", str(model.id))
        self.model = model

    def repo(self, commit: str) -> HubRepo:
        return hub_repo(str(default_cache()), self.title, commit)

    def origins(self, repo: HubRepo, files: dict[Piece, HubFile]) -> dict[Piece, Origin]:
        api = cache(partial(HubApi, repo.repo, repo.revision))

        def source(file: HubFile) -> Source:
            return api().source(file)

        if lacking := [file for file in files.values() if not repo.has(file)]:
            api().check_access(max(lacking, key=lambda file: file.size))
        return {piece: repo.blob(it) if repo.has(it) else partial(source, it) for piece, it in files.items()}

    def into_cache(self, bundle: Bundle, repo: HubRepo, files: dict[Piece, HubFile]) -> Delivery:
        def take(watches: Watches) -> None:
            for piece, file in files.items():
                repo.adopt(file, bundle.path(piece), watches(piece))

        disk.require_writable(repo.folder)
        claims = claims_on(str(default_cache()), repo, files.values())
        space = Space(str(default_cache()), sum(map(repo.remaining, files.values())))
        return Delivery(list(files), list(claims), space, take)


class PinnedFiles(_HubModel):
    """The recipe has each file's hash. Where it has no commit, the bundle's only names a folder."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.files = {
            Piece(it.path, it.sha256, it.size): HubFile(it.path, it.size, it.git_sha1 or it.sha256)
            for it in model.files
        }

    def offer(self, scratch: Path) -> Offer:
        first = next(iter(self.files.values()))
        commit = self.model.revision or cached_commit(default_cache(), self.title, first)
        commit = commit or published_commit(self.title, first)
        return Offer(self.origins(self.repo(commit), self.files), () if self.model.revision else (commit,))

    def delivery(self, bundle: Bundle, notes: Notes) -> Delivery:
        return self.into_cache(bundle, self.repo(self.model.revision or _one_hash(notes, 40)), self.files)


class Revision(_HubModel):
    """The recipe has only the commit, and the hub's API gives nothing that ties a listing to it."""

    def offer(self, scratch: Path) -> Offer:
        repo = self.repo(str(self.model.revision))
        listed = listing.load(repo.listing_path) or HubApi(repo.repo, repo.revision).listing()
        document = msgspec.json.encode(listed, order="sorted")
        piece = self._listing(hashlib.sha256(document).hexdigest())
        caveat = (
            f"{self.title} is pinned by its commit alone, which cannot be proved offline. "
            f"Its file list has the hash {piece.digest}; see that the import prints the same."
        )
        return Offer(self.origins(repo, _pieces(listed)) | {piece: document}, (piece.digest,), caveat)

    def delivery(self, bundle: Bundle, notes: Notes) -> Delivery:
        repo, piece = self.repo(str(self.model.revision)), self._listing(_one_hash(notes, 64))
        document = bundle.document(piece.digest)
        # A listing that this machine already has is never displaced by a bundle's.
        saved = listing.load(repo.listing_path)
        if not (listed := saved or listing.parse(document)) or not listed.files:
            raise invalid(f"The bundle's list of the files of {self.title} cannot be read.")
        files = self.into_cache(bundle, repo, _pieces(listed))

        def take(watches: Watches) -> None:
            files.take(watches)
            repo.keep_listing(listed, watches(piece))

        used = hashlib.sha256(msgspec.json.encode(listed, order="sorted")).hexdigest()
        caveat = (
            f"Every file of {self.title} matches its file list, but the recipe pins only the commit "
            f"{repo.revision[:7]}, and that the list is that commit's cannot be proved offline. "
            f"The list has the hash {used}; see that the export printed the same."
        )
        return msgspec.structs.replace(files, take=take, caveat=caveat)

    def _listing(self, sha256: str) -> Piece:
        return Piece(f"the file list of {self.title}", sha256, None)


def _pieces(listed: listing.Listing) -> dict[Piece, HubFile]:
    return {Piece(file.path, file.etag, file.size): file for file in needed(listed.hub_files())}


def _one_hash(notes: Notes, digits: int) -> str:
    if not re.fullmatch(f"[0-9a-f]{{{digits}}}", note := " ".join(notes)):
        raise invalid(f"bundle.json has {note[:80]!r} where a hash belongs.")
    return note
