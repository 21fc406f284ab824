"""An engine's official archive, its conda-forge build and an image's extra wheels as cargo."""

import hashlib
import json
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from nemoclaw.errors import Refused
from nemoclaw.installer import stock
from nemoclaw.installer.bundles.cargo import Cargo, Delivery, Offer, Origin, Platform
from nemoclaw.installer.bundles.folder import Bundle, Notes, Piece, invalid
from nemoclaw.installer.downloads import transfer
from nemoclaw.installer.downloads.transfer import Source
from nemoclaw.installer.steps.engines import conda_command, conda_environment
from nemoclaw.serving.specs import Component, CondaBuild, Release

_CONDA_SUBDIRS = {
    "linux/amd64": "linux-64",
    "linux/arm64": "linux-aarch64",
    "darwin/amd64": "osx-64",
    "darwin/arm64": "osx-arm64",
}
_WHEEL_MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}
_PYTHONS = ("3.12", "3.13", "3.11", "3.10", "3.14")  # which one the image has cannot be told from here


class ReleaseArchive(Cargo):
    engine = True

    def __init__(self, backend: str, release: Release) -> None:
        super().__init__(f"archive@{release.files[-1].sha256}", f"{backend} {release.version}")
        self.urls = {Piece(it.url.rpartition("/")[2], it.sha256, it.size): it.url for it in release.files}

    def offer(self, scratch: Path) -> Offer:
        origins: dict[Piece, Origin] = {}
        for piece, url in self.urls.items():
            if held := stock.find(piece.digest):
                origins[piece] = held
            else:
                size = transfer.remote_size(url)
                origins[Piece(piece.name, piece.digest, piece.size or size)] = partial(
                    Source, piece.name, url
                )
        return Offer(origins)

    def delivery(self, bundle: Bundle, notes: Notes) -> Delivery:
        return self.into_stock(bundle, list(self.urls))


class CondaPackages(Cargo):
    engine = True

    def __init__(self, backend: str, build: CondaBuild, platform: Platform) -> None:
        super().__init__(f"conda@{build.packages[0].sha256}", f"{backend} {build.version} from conda-forge")
        self.build, self.platform = build, platform
        self.pieces = [Piece(it.file, it.sha256, it.size) for it in build.packages]
        self.tool = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)

    def obtainable(self) -> bool:
        return bool(self.tool or self._imported())

    def _imported(self) -> dict[Piece, Origin]:
        held: dict[Piece, Origin] = {it: path for it in self.pieces if (path := stock.find(it.digest))}
        return held if len(held) == len(self.pieces) else {}

    def offer(self, scratch: Path) -> Offer:
        """The user's own conda says where the packages are, so that their mirror applies."""
        if held := self._imported():
            return Offer(held)
        command = conda_command(str(self.tool), scratch / "prefix", self.build.packages)
        target = {"CONDA_SUBDIR": _CONDA_SUBDIRS[str(self.platform)], "CONDA_OVERRIDE_GLIBC": "2.17"}
        done = _run([*command, "--dry-run", "--json"], conda_environment(scratch) | target)
        try:
            urls = {
                it["url"].rpartition("/")[2]: it["url"] for it in json.loads(done.stdout)["actions"]["FETCH"]
            }
            return Offer({piece: partial(Source, piece.name, urls[piece.name]) for piece in self.pieces})
        except (ValueError, LookupError, TypeError) as error:
            raise _not_found(self.title, done, "Check that conda-forge can be reached.") from error

    def delivery(self, bundle: Bundle, notes: Notes) -> Delivery:
        return self.into_stock(bundle, self.pieces)


class Wheels(Cargo):
    def __init__(self, name: str, component: Component, platform: Platform) -> None:
        super().__init__(f"{name}=={component.version}", f"{name} {component.version}")
        self.hashes, self.platform = component.sha256, platform

    def offer(self, scratch: Path) -> Offer:
        machine = _WHEEL_MACHINES[self.platform.architecture]
        tags = [f"manylinux2014_{machine}", *(f"manylinux_2_{glibc}_{machine}" for glibc in range(17, 42))]
        (wanted := scratch / "wanted.txt").write_text(" --hash=sha256:".join([self.pin, *self.hashes]))
        pip = [
            sys.executable,
            "-m",
            "pip",
            "download",
            "--quiet",
            "--no-input",
            "--no-cache-dir",
            "--no-deps",
        ]
        pip += ["--only-binary=:all:", "--require-hashes", f"--requirement={wanted}", f"--dest={scratch}"]
        found: dict[Piece, Origin] = {}
        attempts = []
        for python in _PYTHONS:
            if len(found) < len(self.hashes):
                attempts.append(
                    _run([*pip, f"--python-version={python}", *(f"--platform={it}" for it in tags)])
                )
                found = {_piece_of(path): path for path in scratch.glob("*.whl")}
        if not found:
            raise _not_found(
                self.title, attempts[0], "Check the network, or name an index with PIP_INDEX_URL."
            )
        return Offer(found, tuple(f"{piece.digest} {piece.name}" for piece in found))

    def delivery(self, bundle: Bundle, notes: Notes) -> Delivery:
        named = [re.fullmatch(r"(\w+) (\w[\w.+!-]{0,200}\.whl)", note, re.ASCII) for note in notes]
        pieces = [Piece(match[2], match[1], None) for match in named if match and match[1] in self.hashes]
        if not pieces or len(pieces) < len(notes):
            raise invalid(f"The bundle's wheels of {self.title} are not those that the recipe pins.")
        return self.into_stock(bundle, pieces)


def _piece_of(wheel: Path) -> Piece:
    content = wheel.read_bytes()
    return Piece(wheel.name, hashlib.sha256(content).hexdigest(), len(content))


def _run(
    command: Sequence[str], environment: Mapping[str, str] | None = None
) -> "subprocess.CompletedProcess[str]":
    return subprocess.run(
        command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, errors="replace"
    )


def _not_found(title: str, done: "subprocess.CompletedProcess[str]", hint: str) -> Refused:
    said = re.sub(r"://[^/\s]*@", "://***@", done.stderr or done.stdout).strip()[-500:]
    return Refused("download_failed", f"{title} could not be found: {said}", hint)
