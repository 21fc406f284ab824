"""The user's service manager, systemd or launchd, and the unit that it is given."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import subprocess

RETRY_SECONDS = 15


class Manager(ABC):
    kind: str

    @abstractmethod
    def available(self) -> bool: ...

    @abstractmethod
    def path(self, name: str) -> Path: ...

    @abstractmethod
    def text(self, name: str, about: str, argv: Sequence[str], environment: Mapping[str, str]) -> bytes:
        """A unit that keeps `argv` running, and leaves alone what that starts."""

    @abstractmethod
    def enabled(self, path: Path) -> bool:
        """Whether it is at work now, and will be after a reboot."""

    @abstractmethod
    def enable(self, path: Path) -> str | None:
        """Returns the manager's complaint, if it has one. One that runs is left running."""

    @abstractmethod
    def remove(self, path: Path) -> None: ...

    @abstractmethod
    def caveat(self) -> str | None:
        """What keeps a unit from running with nobody logged in, and its repair."""


class Systemd(Manager):
    kind = "systemd user unit"

    def available(self) -> bool:
        """The socket through which `systemctl --user` reaches the manager."""
        runtime = os.environ.get("XDG_RUNTIME_DIR")
        return runtime is not None and os.access(f"{runtime}/systemd/private", os.W_OK)

    def path(self, name: str) -> Path:
        config = Path(os.environ.get("XDG_CONFIG_HOME", "").strip() or Path.home() / ".config")
        return config.absolute() / f"systemd/user/{name}.service"

    def text(self, name: str, about: str, argv: Sequence[str], environment: Mapping[str, str]) -> bytes:
        # Through sh, since systemd refuses a program whose own path holds a quote or a backslash.
        command = [_quoted(word.replace("$", "$$")) for word in ('exec "$@"', "nemoclaw", *argv)]
        lines = [
            "[Unit]",
            f"Description={about}",
            "StartLimitIntervalSec=0",
            "",
            "[Service]",
            f"ExecStart=/bin/sh -c {' '.join(command)}",
            *(f"Environment={_quoted(f'{key}={value}')}" for key, value in environment.items()),
            "WorkingDirectory=/",
            "Restart=always",
            f"RestartSec={RETRY_SECONDS}",
            "# The engine is started in this unit's cgroup, and must outlive the command that started it.",
            "KillMode=process",
            "OOMPolicy=continue",
            "",
            "[Install]",
            "WantedBy=default.target",
        ]
        return "".join(f"{line}\n" for line in lines).encode()

    def enabled(self, path: Path) -> bool:
        return _systemctl("is-enabled", path.name).returncode == 0 and (
            _systemctl("is-active", path.name).stdout.strip() in {"active", "activating"}
        )

    def enable(self, path: Path) -> str | None:
        # By its path: the manager's XDG_CONFIG_HOME need not be this shell's. Enabling also reloads.
        return _complaint(_systemctl("enable", str(path))) or _complaint(_systemctl("start", path.name))

    def remove(self, path: Path) -> None:
        _systemctl("disable", "--now", path.name)
        for file in (path.parent / "default.target.wants" / path.name, path):
            file.unlink(missing_ok=True)
        _systemctl("daemon-reload")

    def caveat(self) -> str | None:
        if "yes" in _run("loginctl", "show-user", str(os.getuid()), "--property=Linger").stdout:
            return None
        return (
            "Your user's units run only while you are logged in. "
            "Run `sudo loginctl enable-linger $USER` to have them start at boot and outlive the login."
        )


class Launchd(Manager):
    kind = "launchd agent"
    _domain = f"gui/{os.getuid()}"

    def available(self) -> bool:
        return _run("launchctl", "print", self._domain).returncode == 0

    def path(self, name: str) -> Path:
        return Path.home() / f"Library/LaunchAgents/{name}.plist"

    def text(self, name: str, about: str, argv: Sequence[str], environment: Mapping[str, str]) -> bytes:
        import plistlib

        return plistlib.dumps(
            {
                "Label": name,
                "ServiceDescription": about,
                "ProgramArguments": list(argv),
                "EnvironmentVariables": dict(environment),
                "WorkingDirectory": "/",
                "RunAtLoad": True,
                "KeepAlive": True,
                "ThrottleInterval": RETRY_SECONDS,
                "AbandonProcessGroup": True,
                "ProcessType": "Interactive",  # or the engine would inherit a throttled processor and disk
            }
        )

    def enabled(self, path: Path) -> bool:
        return self._ask("print", path).returncode == 0

    def enable(self, path: Path) -> str | None:
        if "state = running" in self._ask("print", path).stdout:
            return None
        self._ask("bootout", path)
        return _complaint(_run("launchctl", "bootstrap", self._domain, str(path)))

    def remove(self, path: Path) -> None:
        self._ask("bootout", path)
        path.unlink(missing_ok=True)

    def caveat(self) -> str | None:
        return (
            "A launchd agent starts at login. To serve after a reboot without one, turn on automatic login."
        )

    def _ask(self, verb: str, path: Path) -> "subprocess.CompletedProcess[str]":
        return _run("launchctl", verb, f"{self._domain}/{path.stem}")


MANAGERS = {manager.kind: manager for manager in (Systemd(), Launchd())}


@cache
def user_manager() -> Manager | None:
    return next((manager for manager in MANAGERS.values() if manager.available()), None)


def _quoted(text: str) -> str:
    """One word of a unit file, in which no specifier or escape acts."""
    text = text.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
    # A surrogate stands for a byte of a name that is not UTF-8.
    return '"' + re.sub("[\x00-\x1f\x7f\udc80-\udcff]", lambda it: f"\\x{ord(it[0]) & 0xFF:02x}", text) + '"'


def _systemctl(*arguments: str) -> "subprocess.CompletedProcess[str]":
    return _run("systemctl", "--user", *arguments)


def _run(*argv: str) -> "subprocess.CompletedProcess[str]":
    import subprocess

    try:
        return subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=30
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return subprocess.CompletedProcess(argv, 127, "", str(error))


def _complaint(done: "subprocess.CompletedProcess[str]") -> str | None:
    return (done.stderr.strip()[:300] or f"exit status {done.returncode}") if done.returncode else None
