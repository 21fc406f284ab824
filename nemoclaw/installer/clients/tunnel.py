"""Reaches a deployment on another machine through the user's own ssh, over one login."""

import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from nemoclaw.errors import Failed, Refused
from nemoclaw.installer import ports
from nemoclaw.installer.clients.offer import Offer
from nemoclaw.installer.clients.settings import Target
from nemoclaw.installer.clients.table import Client
from nemoclaw.installer.node import LocalNode
from nemoclaw.records import MALFORMED

_READY = b"nemoclaw-ready"
# The user's configuration may ask for a terminal, a command, forwards of its own or a master that lingers.
_PLAIN = ("RemoteCommand=none", "ControlPersist=no", "ClearAllForwardings=yes", "ServerAliveInterval=15")
# Ctrl-C in the client reaches the whole foreground group, and ssh leaves an ignored signal ignored.
_DEAF = ("/bin/sh", "-c", 'trap "" INT; exec "$@"', "nemoclaw")
# A command over SSH gets no login profile, which is what puts that folder on PATH.
_WITH_USER_PATH = 'PATH="$PATH:$HOME/.local/bin"; exec "$@"'


class _Error(Struct):
    code: str
    message: str
    hint: str


class _Reply(Struct):
    offer: Offer | None = None
    error: _Error | None = None


class Login:
    def __init__(self, host: str, socket: str, master: "subprocess.Popen[bytes]") -> None:
        self.host, self._socket, self._master = host, socket, master

    def offer(self, program: str, client: Client, name: str) -> Offer:
        ask = [program, "connect", client.name, "--name", name, "--json"]
        done = self._run("sh", "-c", _WITH_USER_PATH, "sh", *ask)
        try:
            reply = msgspec.json.decode(_last_line(done.stdout), type=_Reply)
        except MALFORMED:
            reply = _Reply()
        if reply.offer:
            return reply.offer
        if error := reply.error:
            kind = Refused if done.returncode == Refused.exit_code else Failed
            raise kind(error.code, f"On {self.host}: {error.message}", f"On {self.host}: {error.hint}")
        raise Failed(
            "remote_failed",
            f"{program} gave no settings on {self.host}: {_complaint(done)}",
            "Give its full path there with --remote-nemoclaw, and run the same version on both machines.",
        )

    def forward(self, far: Target, port: int | None) -> Target:
        """The same port as there if it is free, so that a saved configuration stays right."""
        url = urlsplit(far.base_url)
        port = port or ports.next_free(LocalNode(), url.port or 8000, (), ())
        if why := LocalNode().port_taken(port):
            raise Refused("port_taken", f"Port {port} {why}.", "Choose another with --port.")
        done = self._ssh("-O", "forward", "-L", f"127.0.0.1:{port}:{url.netloc}", "--", self.host)
        if done.returncode:
            raise Failed("tunnel_failed", f"ssh made no tunnel: {_complaint(done)}", "Choose another --port.")
        reader = ("ssh", "-nT", self.host, shlex.join(_reading(far.key_file))) if far.key_file else None
        return replace(far, base_url=f"http://127.0.0.1:{port}/v1", key_file=None, key_command=reader)

    def key(self, far: Target) -> str | None:
        if far.key_file is None:
            return None
        done = self._run(*_reading(far.key_file))
        key = _last_line(done.stdout)
        if done.returncode or not re.fullmatch(b"[!-~]+", key):
            message = f"The key {far.key_file} cannot be read on {self.host}: {_complaint(done)}"
            raise Failed("remote_failed", message, f"Run `nemoclaw status` on {self.host}.")
        return key.decode()

    def hold(self) -> Failed:
        """Returns once the connection has ended."""
        self._master.wait()
        return Failed("tunnel_failed", f"The connection to {self.host} has ended.", "Run the command again.")

    def _run(self, *argv: str) -> "subprocess.CompletedProcess[bytes]":
        return self._ssh("-T", *(f"-o{it}" for it in _PLAIN), "--", self.host, shlex.join(argv))

    def _ssh(self, *arguments: str) -> "subprocess.CompletedProcess[bytes]":
        # The master has read the configuration; a second reading would add its forwards to ours.
        argv = ["ssh", "-F", "/dev/null", "-S", self._socket, "-oProxyCommand=false", *arguments]
        return subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True)


@contextmanager
def logged_in(host: str) -> Iterator[Login]:
    if not re.fullmatch(r"[^\s-]\S*", host) or not host.isprintable():
        raise Refused("invalid_input", f"{host!r} is not a host.", "Give --ssh what you would give ssh.")
    if not shutil.which("ssh"):
        raise Refused("ssh_missing", "There is no ssh on PATH.", "Install OpenSSH's client.")
    # A socket's path is short, which macOS's TMPDIR is not.
    with tempfile.TemporaryDirectory(prefix="nemoclaw-", dir="/tmp") as folder:
        socket = f"{folder}/ssh"
        # `cat` ends with our end of the pipe, and the tunnel with it, however we die.
        argv = ["ssh", "-T", "-M", "-S", socket, *(f"-o{it}" for it in _PLAIN)]
        argv += ["--", host, f"echo {_READY.decode()}; exec cat"]
        with subprocess.Popen([*_DEAF, *argv], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as master:
            try:
                if not any(_READY in line for line in master.stdout or ()):
                    message = f"ssh could not log in to {host}; its own words are on standard error."
                    raise Failed("ssh_failed", message, f"Make `ssh {host}` work, then try again.")
                yield Login(host, socket, master)
            finally:
                master.terminate()


def _reading(path: str) -> tuple[str, ...]:
    return "cat", "--", path


def _last_line(output: bytes) -> bytes:
    """A shell's start-up file may have printed the ones before."""
    return output.strip().rpartition(b"\n")[2]


def _complaint(done: "subprocess.CompletedProcess[bytes]") -> str:
    return _last_line(done.stderr)[:300].decode(errors="replace") or f"exit status {done.returncode}."
