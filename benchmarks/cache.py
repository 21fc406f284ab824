"""Lists and prunes a cache of 10,000 files, each with the real command in a fresh process."""

import hashlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import msgspec

from nemoclaw.installer.claims import CachedFile
from nemoclaw.installer.downloads.hub import HubFile, HubRepo

FILES = 10_000


def fill(home: Path) -> None:
    cache, revision = home / ".cache/huggingface/hub", "1" * 40
    repo = HubRepo(cache, "lab/many", revision, home / ".local/share/nemoclaw/verified")
    state = home / ".local/state/nemoclaw/deployments/default"
    for folder in (repo.snapshot, repo.folder / "blobs", state):
        folder.mkdir(parents=True)
    claims = []
    for content in (str(number).encode() for number in range(FILES)):
        file = HubFile(f"{content.decode()}.bin", len(content), hashlib.sha256(content).hexdigest())
        repo.blob(file).write_bytes(content)
        repo.admit(file, repo.blob(file))
        claims.append(CachedFile(str(cache), repo.repo, revision, file))
    (state / "claims.json").write_bytes(msgspec.json.encode(claims))


def run() -> list[tuple[str, float, str]]:
    figures = []
    for command, target in (("cache", 1), ("cache prune --yes", 5), ("uninstall --purge --yes", 5)):
        with tempfile.TemporaryDirectory() as home:
            fill(Path(home))
            started = time.perf_counter()
            argv = [sys.executable, "-m", "nemoclaw", *command.split()]
            subprocess.run(argv, env={"HOME": home, "PATH": os.defpath}, check=True, capture_output=True)
            seconds = time.perf_counter() - started
        figures.append((f"{command} with {FILES:,} files: seconds", seconds, f"under {target}"))
    return figures
