"""The machine that the probes read."""

import os
import re
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

_UNAME = os.uname()
_ARCHITECTURES = {"x86_64": "x64", "amd64": "x64", "aarch64": "arm64"}


@dataclass(frozen=True)
class Host:
    """This machine, unless a field says otherwise."""

    root: Path = Path("/")
    environment: Mapping[str, str] = field(default_factory=os.environ.copy, repr=False)
    platform: str = sys.platform
    # Under Rosetta a Mac calls itself x86_64, and only its kernel's build name tells.
    machine: str = "arm64" if "RELEASE_ARM64" in _UNAME.version else _UNAME.machine
    kernel_release: str = _UNAME.release
    name: str = _UNAME.nodename
    uid: int = field(default_factory=os.getuid)
    gid: int = field(default_factory=os.getgid)
    nvml_library: str = "libnvidia-ml.so.1"
    engine_path: str | None = None  # a folder or release ZIP that the operator brought
    # Without persistence mode, NVML takes over a second for each GPU to start.
    deadline_seconds: float = 20.0

    @property
    def architecture(self) -> str:
        return _ARCHITECTURES.get(self.machine, self.machine)

    @property
    def wsl(self) -> bool:
        named = self.variable("WSL_DISTRO_NAME") or self.variable("WSL_INTEROP")
        return self.platform == "linux" and (bool(named) or "microsoft" in self.kernel_release.lower())

    @property
    def home(self) -> str:
        return self.variable("HOME") or str(Path.home())

    def variable(self, name: str) -> str:
        return self.environment.get(name, "").strip()

    def path(self, absolute: str) -> Path:
        return self.root / absolute.lstrip("/")

    def exists(self, absolute: str) -> bool:
        return os.access(self.path(absolute), os.F_OK)

    def read(self, absolute: str) -> str:
        """A file's text; empty when it is missing or unreadable."""
        try:
            return self.path(absolute).read_text("utf-8", "replace")
        except OSError:
            return ""

    def listing(self, absolute: str) -> list[str] | None:
        try:
            return sorted(f"{absolute}/{entry.name}" for entry in self.path(absolute).iterdir())
        except OSError:
            return None

    def which(self, program: str, *also_in: str) -> str | None:
        folders = [self.variable("PATH"), *(str(self.path(folder)) for folder in also_in)]
        found = shutil.which(program, path=os.pathsep.join(filter(None, folders)))
        return found and str(Path(found).absolute())


def assignments(text: str) -> dict[str, str]:
    """The KEY="value" lines of a release file; of a repeated key, the last."""
    return {key: value.strip().strip("\"'") for key, value in re.findall(r"(?m)^[ \t]*(\w+)=(.*)", text)}
