"""Folders of ours on the node that this runs on. Arguments and results are JSON."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from nemoclaw.installer.onsite.layout import prune


def exists(path: str) -> bool:
    return Path(path).exists()


def make(path: str) -> None:
    Path(path).mkdir(parents=True, exist_ok=True)


def size(path: str) -> int:
    return sum(entry.lstat().st_size for entry in Path(path).rglob("*"))


def remove(path: str, root: str) -> None:
    """Also the folders above it, up to `root`, that this leaves empty."""
    if exists(path):
        shutil.rmtree(path)
    for parent in Path(path).parents:
        if parent.is_relative_to(root):
            with suppress(OSError):
                parent.rmdir()


def remove_if_bare(path: str) -> None:
    """Only if it holds nothing but folders."""
    if not any(files for _, _, files in os.walk(path)):
        prune(Path(path))
