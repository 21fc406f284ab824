"""Holds a peer's host key to what the user already trusts. Nothing is ever enrolled."""

import shlex
from pathlib import Path

from msgspec import Struct
from paramiko import PKey

from nemoclaw.errors import Refused
from nemoclaw.installer.ssh.config import Target, openssh, unsupported


class Entry(Struct, frozen=True):
    file: Path
    marker: str  # "", "@revoked" or "@cert-authority"
    kind: str
    key: str


def entries_for(target: Target) -> list[Entry]:
    entries = []
    for file in (*target.paths("UserKnownHostsFile"), *target.paths("GlobalKnownHostsFile")):
        if file.is_file():
            for line in openssh("ssh-keygen", "-F", target.known_as, "-f", str(file)).stdout.splitlines():
                words = line.split()
                marker = words.pop(0) if line.lstrip().startswith("@") else ""
                if len(words) >= 3 and not words[0].startswith("#"):
                    entries.append(Entry(file, marker, words[1], words[2]))
    return entries


def known_first(algorithms: tuple[str, ...], entries: list[Entry]) -> list[str]:
    """A host has keys of several kinds, and must be asked for one that can be checked."""
    kinds = {entry.kind for entry in entries if not entry.marker}
    return sorted(algorithms, key=lambda name: ("ssh-rsa" if name.startswith("rsa-") else name) not in kinds)


def require_trusted(target: Target, entries: list[Entry], key: PKey) -> None:
    markers = {entry.marker: entry.file for entry in entries if entry.key == key.get_base64()}
    others = [entry for entry in entries if not entry.marker]
    offered = f"{target.name} offers the host key {key.fingerprint}"
    login = f"`ssh -o StrictHostKeyChecking=ask {shlex.quote(target.name)} true`"
    if "@revoked" in markers:
        raise Refused(
            "host_key_revoked",
            f"{offered}, which {markers['@revoked']} revokes.",
            f"Delete the host keys there, make new ones with `sudo ssh-keygen -A`, and run {login}.",
        )
    if "" in markers:
        return
    if others:
        forget = shlex.join(["ssh-keygen", "-f", str(others[0].file), "-R", target.known_as])
        raise Refused(
            "host_key_changed",
            f"{offered}, which is not the one in {others[0].file}. It may be another machine.",
            f"If you know why it changed, run `{forget}`, then {login}.",
        )
    add = f"Add its plain key, {key.fingerprint}, to known_hosts as {target.known_as}."
    if any(entry.marker == "@cert-authority" for entry in entries):
        raise unsupported(target, "trusts it only through a @cert-authority", add)
    if target.option("KnownHostsCommand"):
        raise unsupported(target, "trusts it only through a KnownHostsCommand", add)
    raise Refused(
        "host_key_unknown",
        f"{offered}, which is not in your known_hosts.",
        f"Check that fingerprint, and accept it with {login}.",
    )
