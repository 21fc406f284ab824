"""Our claim on a unit that we gave to the user's service manager."""

from pathlib import Path

from nemoclaw.installer.boot.managers import MANAGERS
from nemoclaw.installer.claims import Claim


class BootUnit(Claim, frozen=True, tag="boot-unit"):
    manager: str
    path: str

    @property
    def download(self) -> bool:
        return False

    def describe(self) -> str:
        return f"the {self.manager} {self.path}"

    def exists(self) -> bool:
        return Path(self.path).exists()

    def size(self) -> int:
        return Path(self.path).stat().st_size if self.exists() else 0

    def remove(self) -> None:
        MANAGERS[self.manager].remove(Path(self.path))
