"""Starts the agent on a peer, and carries any number of streams to it on one SSH channel."""

import itertools
import json
import marshal
import queue
import socket
import threading
import zlib
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from importlib.util import MAGIC_NUMBER, find_spec
from pathlib import Path

import paramiko

from nemoclaw.errors import Failed, Refused
from nemoclaw.installer.onsite import agent
from nemoclaw.installer.ssh.login import BROKEN, unreachable
from nemoclaw.readiness.report import printable

_BANNER_BYTES = 1 << 20
_SHIPPED = (
    "[!_]*.py",
    "__init__.py",
    "_revision.py",
    "readiness/**/*.py",
    "installer/__init__.py",
    "installer/onsite/*.py",
    "installer/downloads/__init__.py",
    "installer/downloads/locations.py",
)
# Every login shell, csh and fish too, passes this on unchanged; nothing in it comes from the user.
_START = (
    "exec python3 -I -S -c 'import marshal,sys,zlib;"
    'sys.version_info>=(3,10) or sys.exit("it is "+sys.version.split()[0]);'
    "shipped=marshal.loads(zlib.decompress(sys.stdin.buffer.read({size})));"
    'exec(shipped[0]["{agent}"]);serve(*shipped)\''
)


def _bundle() -> bytes:
    package = Path(agent.__file__).parents[2]
    files = {
        ".".join(file.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__"): file
        for pattern in _SHIPPED
        for file in package.glob(pattern)
    }
    if (nvml := find_spec("pynvml")) and nvml.origin:
        files["pynvml"] = Path(nvml.origin)
    sources = {name: file.read_text("utf-8") for name, file in files.items()}
    # Compiling is a third of a peer's work, and the machines of a cluster mostly have the same Python.
    codes = {
        name: marshal.dumps(SourceFileLoader(name, str(file)).get_code(name)) for name, file in files.items()
    }
    # Every Python reads marshal's version 4, as long as it holds no code object.
    return zlib.compress(marshal.dumps((sources, {MAGIC_NUMBER: codes}), 4), 1)


# Once, under the import lock: marshal's output varies, and a peer must get just the size that it was told.
_BUNDLE = _bundle()


class Link:
    def __init__(self, name: str, transport: paramiko.Transport) -> None:
        self.name, self._transport = name, transport
        self.lost: Failed | None = None
        self._inboxes: dict[int, queue.SimpleQueue[bytes]] = {}
        self._numbers = itertools.count(1)
        self._sending = threading.RLock()
        try:
            self._channel = transport.open_session(timeout=agent.SILENCE_SECONDS)
            self._channel.settimeout(agent.SILENCE_SECONDS)
            self._start_agent()
        except BROKEN as error:
            raise self._lose(error) from error
        threading.Thread(target=self._sort_frames, daemon=True).start()

    def open(self, request: dict[str, object]) -> socket.socket:
        """A real socket, since the Docker SDK polls it. It reads as closed once the link is lost."""
        ours, theirs = socket.socketpair()
        inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        with self._sending:  # the agent knows a new stream by its rising number
            number = next(self._numbers)
            self._inboxes[number] = inbox
            self._send(number, json.dumps(request).encode())
        if self.lost:
            inbox.put(b"")
        threading.Thread(target=self._carry, args=(number, ours, inbox), daemon=True).start()
        return theirs

    def close(self) -> None:
        self._transport.close()

    def _start_agent(self) -> None:
        self._channel.exec_command(_START.format(size=len(_BUNDLE), agent=agent.__name__))
        with suppress(OSError):  # if python3 is missing, the shell's words say more than the broken pipe
            self._channel.sendall(_BUNDLE)
        said = bytearray()
        # Byte by byte, so as to stop at the first frame; a login script may print anything before it.
        while not said.endswith(agent.READY):
            if len(said) > _BANNER_BYTES or not (byte := self._channel.recv(1)):
                complaint = (self._channel.recv_stderr(4096) or bytes(said)).decode(errors="replace")
                self.close()
                raise Refused(
                    "peer_python_missing",
                    f"{self.name} did not start python3 3.10 or newer: "
                    f"{printable(' '.join(complaint.split())[-300:]) or 'it gave no reason'}",
                    f"Install it there, until `ssh {self.name} python3 --version` shows it.",
                )
            said += byte

    def _sort_frames(self) -> None:
        try:
            while True:
                number, length = agent.HEADER.unpack(self._take(agent.HEADER.size))
                data = self._take(length)
                if inbox := self._inboxes.get(number):
                    inbox.put(data)
        except BROKEN as error:
            self._lose(error)

    def _take(self, count: int) -> bytes:
        data = b""
        while len(data) < count:
            if not (more := self._channel.recv(count - len(data))):
                raise EOFError("the connection was closed")
            data += more
        return data

    def _carry(self, number: int, stream: socket.socket, inbox: "queue.SimpleQueue[bytes]") -> None:
        def outward() -> None:
            with suppress(OSError):
                while data := stream.recv(agent.CHUNK):
                    self._send(number, data)
            self._send(number, b"")

        sender = threading.Thread(target=outward, daemon=True)
        sender.start()
        with stream:
            with suppress(OSError):
                while data := inbox.get():
                    stream.sendall(data)
            del self._inboxes[number]
            with suppress(OSError):
                stream.shutdown(socket.SHUT_RDWR)
            sender.join()

    def _send(self, number: int, data: bytes) -> None:
        try:
            with self._sending:
                self._channel.sendall(agent.HEADER.pack(number, len(data)) + data)
        except BROKEN as error:
            self._lose(error)

    def _lose(self, error: BaseException) -> Failed:
        silent = f"it has been silent for {agent.SILENCE_SECONDS} s"
        self.lost = self.lost or unreachable(self.name, silent if isinstance(error, TimeoutError) else error)
        for inbox in list(self._inboxes.values()):
            inbox.put(b"")
        self.close()
        return self.lost
