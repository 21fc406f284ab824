"""Opens the files of a model that cannot be trusted, and words what is wrong with them."""

import os
import re
import stat
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from nemoclaw.errors import Failed

DOWNLOAD_AGAIN = "Delete the file and download it again."
UPGRADE = "Upgrade nemoclaw if the model is newer than it; otherwise download the file again."

SHARD_NAME = re.compile(r"(?P<stem>.+)-(?P<number>[0-9]{5})-of-(?P<count>[0-9]{5})(?P<suffix>\.\w+)")
LFS_POINTER = b"version https://git-lfs"


def invalid(path: Path, problem: str, hint: str = DOWNLOAD_AGAIN) -> Failed:
    message = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in f"{path}: {problem}.")
    return Failed("artifact_invalid", message, hint)


def quoted(name: str) -> str:
    return f"'{name}'" if len(name) <= 200 else f"'{name[:200]}...'"


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(map(quoted, names[:3]))
    return f"{shown} and {len(names) - 3:,} more" if len(names) > 3 else shown


def require_target(path: Path) -> None:
    if path.is_symlink() and not path.exists():
        raise invalid(
            path,
            f"links to {path.readlink()}, which is missing",
            "Download the model again; if it was copied or mounted, bring the whole hub cache along.",
        )


def open_file(path: Path) -> tuple[BinaryIO, int]:
    """The file and its size; unbuffered, so that nothing is read but what is asked for."""
    require_target(path)
    status = path.stat()
    # Opening a pipe waits for a writer, and a device may never end.
    if not stat.S_ISREG(status.st_mode):
        raise invalid(path, "is not a regular file", "Save the model to a file and name that.")
    return path.open("rb", buffering=0), status.st_size


def open_weights(path: Path) -> tuple[BinaryIO, int]:
    file, size = open_file(path)
    if os.pread(file.fileno(), len(LFS_POINTER), 0) == LFS_POINTER:
        file.close()
        raise invalid(path, "is a Git LFS pointer, not the weights", "Run `git lfs pull` in its folder.")
    return file, size


def shards_of(path: Path) -> list[Path]:
    """Every file of the series that a name such as model-00002-of-00003.gguf belongs to."""
    name = SHARD_NAME.fullmatch(path.name)
    if name is None or not 1 <= int(name["number"]) <= int(name["count"]):
        return [path]
    numbers = range(1, int(name["count"]) + 1)
    return [path.with_name(f"{name['stem']}-{n:05}-of-{name['count']}{name['suffix']}") for n in numbers]


def require_shards(model: Path, shards: Sequence[Path]) -> None:
    missing = [shard.name for shard in shards if not os.path.lexists(shard)]
    if missing:
        problem = f"lacks {len(missing):,} of its {len(shards):,} shards: {listed(missing)}"
        raise invalid(model, problem, "Download the model again to fetch the rest.")
