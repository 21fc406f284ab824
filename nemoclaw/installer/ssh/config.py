"""What the user's SSH configuration means for one peer, as OpenSSH itself reads it."""

import os
import re
import shlex
import subprocess
from pathlib import Path

from msgspec import Struct

from nemoclaw.errors import Refused
from nemoclaw.readiness.report import printable

# OpenSSH as a helper: it never asks, and never learns a key.
BATCH = ("-oBatchMode=yes", "-oStrictHostKeyChecking=yes", "-oUpdateHostKeys=no", "-oLogLevel=ERROR")
CONNECT_SECONDS = 10
_ALWAYS_PRINTED = ("hostname .+", "user .+", "port [0-9]{1,5}")
_FILES = ("identityfile", "certificatefile")
# Ignoring one of these would trust more than the user does, or leave by another way.
_UNSUPPORTED = ("RevokedHostKeys", "BindInterface", "ProxyUseFdpass")


class Target(Struct, frozen=True):
    name: str  # as the user gave it
    options: dict[str, list[str]]  # from `ssh -G`

    def option(self, name: str) -> str | None:
        value = self.options.get(name.lower(), ["none"])[0]
        return None if value in {"none", "no", "false"} else value

    @property
    def host(self) -> str:
        return self.options["hostname"][0]

    @property
    def port(self) -> int:
        return int(self.options["port"][0])

    @property
    def user(self) -> str:
        return self.options["user"][0]

    @property
    def known_as(self) -> str:
        """Its name in known_hosts."""
        return self.option("HostKeyAlias") or (self.host if self.port == 22 else f"[{self.host}]:{self.port}")

    def at(self, address: str, port: int) -> "Target":
        """The same machine and the same trust, reached directly at another of its addresses."""
        routing = {"proxyjump", "proxycommand", "bindaddress"}
        kept = {name: values for name, values in self.options.items() if name not in routing}
        files = {name: [str(path) for path in self.paths(name)] for name in _FILES}  # %h is the old host
        direct = {"hostname": [address], "port": [str(port)], "hostkeyalias": [self.known_as]}
        return Target(self.name, kept | files | direct)

    def paths(self, name: str) -> list[Path]:
        named = map(self._expand, self.options.get(name.lower(), []))
        return [Path(os.path.expanduser(each)) for each in named]  # noqa: PTH111 (never raises)

    def proxy(self) -> list[str] | None:
        """The command whose stdin and stdout lead to the peer's sshd, where it is not reached directly."""
        if command := self.option("ProxyCommand"):
            return ["/bin/sh", "-c", f"exec {self._expand(command)}"]
        if jumps := self.option("ProxyJump"):
            *earlier, last = jumps.split(",")
            through = ["-J", ",".join(earlier)] if earlier else []
            forward = [f"-oConnectTimeout={CONNECT_SECONDS}", "-W", f"[{self.host}]:{self.port}"]
            return ["ssh", *BATCH, *through, *forward, "--", f"ssh://{last}"]
        return None

    def _expand(self, text: str) -> str:
        alias = self.name.rpartition("@")[2]
        tokens = {"%": "%", "d": Path.home(), "h": self.host, "n": alias, "p": self.port, "r": self.user}
        return re.sub("%(.)", lambda found: str(tokens.get(found[1], found[0])), text)


def target_of(name: str) -> Target:
    done = openssh("ssh", "-G", "-T", "--", name)
    lines = re.split("[\n\0]", done.stdout)
    complete = all(any(re.fullmatch(wanted, line) for line in lines) for wanted in _ALWAYS_PRINTED)
    if done.returncode or not complete:
        said = printable(" ".join(done.stderr.split()), 300) or "it names no host, user and port"
        raise Refused(
            "ssh_config_invalid",
            f"ssh cannot read its configuration for {name}: {said}",
            f"Mend it until `ssh -G {shlex.quote(name)}` works.",
        )
    options: dict[str, list[str]] = {}
    for key, _, value in (line.partition(" ") for line in lines):
        # Several known_hosts files share a line, and a name with a space in it is printed bare.
        values = re.split(r" (?=[/~])", value) if key.endswith("knownhostsfile") else [value]
        options.setdefault(key.lower(), []).extend(values)
    target = Target(name, options)
    for option in filter(target.option, _UNSUPPORTED):
        raise unsupported(target, f"sets {option}", f"Leave {option} out for that host in ~/.ssh/config.")
    return target


def unsupported(target: Target, what: str, hint: str) -> Refused:
    message = f"The SSH configuration for {target.name} {what}, which nemoclaw's SSH client cannot use."
    return Refused("ssh_unsupported", message, hint)


def openssh(*argv: str) -> "subprocess.CompletedProcess[str]":
    try:
        return subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
        )
    except FileNotFoundError as error:
        raise Refused(
            "ssh_missing",
            f"A peer is reached by your SSH configuration, and {argv[0]} is not installed to read it.",
            "Install the OpenSSH client: `sudo apt install openssh-client`.",
        ) from error
