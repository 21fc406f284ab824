"""Finds a commit that holds a file which is pinned by its hash alone."""

import re
from itertools import islice
from pathlib import Path

from nemoclaw.errors import Refused
from nemoclaw.installer.downloads.hub_api import HubApi
from nemoclaw.installer.downloads.listing import HubFile

_COMMITS_SEARCHED = 20


def cached_commit(cache: Path, repo: str, file: HubFile) -> str | None:
    """A snapshot that links to those bytes. Uses no internet."""
    for snapshot in sorted(cache.glob(f"models--{repo.replace('/', '--')}/snapshots/*")):
        entry = snapshot / file.path
        linked = entry.is_symlink() and entry.readlink().name == file.etag
        if linked and re.fullmatch("[0-9a-f]{40}", snapshot.name):
            return snapshot.name
    return None


def published_commit(repo: str, file: HubFile) -> str:
    """The newest one on main, told from the hub's listings, so that other bytes are never fetched."""
    searched = 0
    for commit in islice(HubApi(repo, "main").commits(), _COMMITS_SEARCHED):
        searched += 1
        if file in HubApi(repo, commit).listing().hub_files():
            return commit
    raise Refused(
        "model_changed",
        f"{repo} does not have the pinned {file.path} "
        f"({file.size:,} bytes, sha256 {file.etag}) in the {searched} newest of its commits.",
        "Its publisher has replaced it. Upgrade nemoclaw, or choose another preset.",
    )
