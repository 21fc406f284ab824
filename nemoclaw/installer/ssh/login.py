"""Opens a trusted, authenticated SSH transport, without ever asking a question."""

import logging
import os
import shlex
import socket
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import paramiko
from paramiko.agent import AgentSSH

from nemoclaw.errors import Failed, NemoclawError, Refused
from nemoclaw.installer.ssh import trust
from nemoclaw.installer.ssh.config import CONNECT_SECONDS, Target
from nemoclaw.readiness.report import printable

BROKEN = (OSError, EOFError, paramiko.SSHException)
# Without a handler, the library prints a traceback for each connection that breaks.
logging.getLogger("paramiko").addHandler(logging.NullHandler())


def unreachable(name: str, why: object) -> Failed:
    return Failed(
        "peer_unreachable",
        f"{name} cannot be reached over SSH: {printable(' '.join(str(why).split()), 300).rstrip('.')}.",
        f"Bring it back, until `ssh {shlex.quote(name)} true` works.",
    )


def log_in(target: Target) -> paramiko.Transport:
    entries = trust.entries_for(target)
    with _wire(target) as wire, ExitStack() as on_failure:
        transport = on_failure.enter_context(paramiko.Transport(wire))
        security = transport.get_security_options()
        security.key_types = trust.known_first(tuple(security.key_types), entries)
        security.ciphers = sorted(security.ciphers, key=lambda name: "gcm" not in name)  # half again as fast
        transport.start_client(timeout=3 * CONNECT_SECONDS)
        trust.require_trusted(target, entries, transport.get_remote_server_key())
        _authenticate(transport, target)
        on_failure.pop_all()
    return transport


@contextmanager
def _wire(target: Target) -> Iterator[socket.socket]:
    """The way to the peer's sshd. If it breaks, a proxy's own words say why."""
    command = target.proxy()
    # A file, since nobody reads a pipe once the connection stands, and a talkative proxy would fill it.
    with tempfile.TemporaryFile() as complaints:
        try:
            yield _through(command, complaints.fileno()) if command else _direct(target)
        except (*BROKEN, UnicodeError) as error:  # the latter: a host name with an empty or overlong label
            complaints.seek(0)
            said = complaints.read()[-300:].decode(errors="replace")
            why = getattr(error, "strerror", None) or str(error) or "the connection was closed"
            raise unreachable(target.name, f"its proxy says: {said}" if said else why) from error


def _direct(target: Target) -> socket.socket:
    source = target.option("BindAddress")
    wire = socket.create_connection(
        (target.host, target.port), CONNECT_SECONDS, (source, 0) if source else None
    )
    wire.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # else each call waits 40 ms
    return wire


def _through(command: list[str], stderr: int) -> socket.socket:
    """With no terminal and no askpass, no hop can prompt. The proxy ends when the wire is closed."""
    wire, theirs = socket.socketpair()
    with theirs:
        proxy = subprocess.Popen(
            command,
            stdin=theirs.fileno(),
            stdout=theirs.fileno(),
            stderr=stderr,
            start_new_session=True,
            env=os.environ | {"SSH_ASKPASS_REQUIRE": "never"},
        )
    threading.Thread(target=proxy.wait, daemon=True).start()
    return wire


def _authenticate(transport: paramiko.Transport, target: Target) -> None:
    unusable: list[Path] = []
    with _Agent(target) as agent:
        for key in _keys(target, agent, unusable):
            try:
                transport.auth_publickey(target.user, key)
            except paramiko.SSHException:
                if not transport.is_active():
                    break  # sshd allows only so many tries
            if transport.is_authenticated():
                return
    raise _denied(target, unusable)


class _Agent(AgentSSH):
    """The agent that IdentityAgent names; the library's own class knows only SSH_AUTH_SOCK."""

    def __init__(self, target: Target) -> None:
        super().__init__()
        named = target.options.get("identityagent", ["SSH_AUTH_SOCK"])[0]
        path = os.path.expandvars("$SSH_AUTH_SOCK" if named == "SSH_AUTH_SOCK" else named)
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(CONNECT_SECONDS)  # a forwarded agent whose far end has gone never answers
        with suppress(*BROKEN, ValueError):
            self._socket.connect(os.path.expanduser(path))  # noqa: PTH111 (never raises)
            self._connect(self._socket)  # type: ignore[attr-defined]
        self._socket.settimeout(None)  # signing may wait for a touch
        for key in self.get_keys():
            if "-cert-" in key.name:  # the library would send the bare key under the certificate's name
                key.inner_key = None  # type: ignore[attr-defined]

    def __enter__(self) -> "_Agent":
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()


def _keys(target: Target, agent: _Agent, unusable: list[Path]) -> Iterator[paramiko.PKey]:
    """In OpenSSH's order: the agent's keys that the configuration names, its others, then the files."""
    files = [file for file in target.paths("IdentityFile") if file.is_file()]
    public = [Path(f"{str(file).removesuffix('.pub')}.pub") for file in files]
    named = " ".join(file.read_text(errors="replace") for file in public if file.is_file()).split()
    yield from (key for key in agent.get_keys() if key.get_base64() in named)
    if not target.option("IdentitiesOnly"):
        yield from (key for key in agent.get_keys() if key.get_base64() not in named)
    for file in files:
        try:
            key = paramiko.PKey.from_path(file)
        except Exception:  # a passphrase, a security key or an unknown format: each raises its own kind
            unusable.append(file)
            continue
        yield key
        if key.public_blob:  # that was the certificate beside it, which may have expired
            key.public_blob = None
            yield key
        for certificate in target.paths("CertificateFile"):
            with suppress(OSError, ValueError):
                key.load_certificate(str(certificate))
                yield key


def _denied(target: Target, unusable: list[Path]) -> NemoclawError:
    message = f"{target.name} accepts none of your SSH keys for the user {target.user}"
    if unusable:
        return Refused(
            "ssh_key_unusable",
            f"{message}, and {unusable[0]} has a passphrase or is on a security key.",
            f"Hand it to an agent: `ssh-add {shlex.quote(str(unusable[0]))}`.",
        )
    return Refused(
        "ssh_denied",
        f"{message}. Passwords, Kerberos and PKCS11Provider are never used.",
        f"Install your key there: `ssh-copy-id {shlex.quote(target.name)}`.",
    )
