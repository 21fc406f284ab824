"""The build hook that stamps the source revision into the package, and writes the release manifest."""

import hashlib
import json
import re
import subprocess
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

STAMP = "nemoclaw/_revision.py"


class StampRevision(BuildHookInterface):
    def initialize(self, version: str, build_data: dict) -> None:
        root = Path(self.root)
        if (root / "PKG-INFO").exists():  # an sdist was stamped when it was made
            return
        revision = clean_commit(root) or content_hash(root)
        (root / STAMP).write_text(f'"""Written by the build."""\n\nREVISION = "{revision}"\n')

    def finalize(self, version: str, build_data: dict, artifact_path: str) -> None:
        if (self.target_name, version) != ("wheel", "standard"):
            return
        wheel = Path(artifact_path)
        revision = Path(self.root, STAMP).read_text().rpartition("=")[2].strip('" \n')
        manifest = {
            "schemaVersion": 1,
            "product": "nemoclaw",
            "engineVersion": self.metadata.version,
            "buildId": revision,
            "channel": channel(self.metadata.version, revision),
            "fileName": wheel.name,
            "sizeBytes": wheel.stat().st_size,
            "sha256": hashlib.sha256(wheel.read_bytes()).hexdigest(),
        }
        wheel.with_name("release-manifest.json").write_text(json.dumps(manifest, indent=2) + "\n")


def channel(version: str, revision: str) -> str:
    """Stable is a final version from 1.0 on, built from a commit."""
    return "stable" if re.fullmatch(r"[1-9]\d*(\.\d+)+", version) and len(revision) == 40 else "preview"


def clean_commit(root: Path) -> str | None:
    """The commit that the package's files are, if they are exactly one."""

    def git(*arguments: str) -> str:
        done = subprocess.run(["git", *arguments], cwd=root, capture_output=True, text=True, check=True)
        return done.stdout.strip()

    try:
        if (root / ".git").exists() and not git("status", "--porcelain", "nemoclaw"):
            return git("rev-parse", "HEAD")
    except (OSError, subprocess.CalledProcessError):
        pass
    return None


def content_hash(root: Path) -> str:
    """Edited or exported sources are no commit, so they are named by what they hold."""
    digest = hashlib.sha256()
    for path in sorted((root / "nemoclaw").rglob("*")):
        if path.suffix in {".py", ".json"} and path != root / STAMP:
            digest.update(path.relative_to(root).as_posix().encode() + b"\0" + path.read_bytes())
    return digest.hexdigest()
