"""The one process on a peer: it joins many streams, each a call or a socket, to its stdin and stdout."""

import importlib
import json
import marshal
import os
import select
import signal
import socket
import struct
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from importlib.machinery import ModuleSpec
from importlib.util import MAGIC_NUMBER
from types import ModuleType
from typing import Any

# A frame is a stream's number, a length and that many bytes; with none, it ends the stream in that direction.
# A stream's first frame is its request. Stream 0 is the heartbeat.
HEADER = struct.Struct("!II")
READY = b"\0nemoclaw agent ready\0"
CHUNK = 1 << 18
SILENCE_SECONDS = 20  # after which the other end counts as gone
_HEARTBEAT_SECONDS = 2


class Shipped:
    """Imports modules from sources in memory, so that nothing is written on the peer."""

    def __init__(self, sources: dict[str, str], codes: dict[str, bytes]) -> None:
        self._sources, self._codes = sources, codes

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name in self._sources else None  # type: ignore[arg-type]

    def create_module(self, _: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        code = marshal.loads(self._codes[name]) if self._codes else compile(self._sources[name], name, "exec")
        exec(code, vars(module))


def serve(sources: dict[str, str], codes: dict[bytes, dict[str, bytes]]) -> None:
    """Ends when the connection does. It has no threads, so a call is free to fork."""
    sys.meta_path.insert(0, Shipped(sources, codes.get(MAGIC_NUMBER, {})))
    os.chdir(os.path.expanduser("~"))  # noqa: PTH111
    requests, answers = os.fdopen(os.dup(0), "rb", 0), os.fdopen(os.dup(1), "wb")
    # Whatever a library or a child prints must stay out of the frames.
    null = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(null, descriptor)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)

    def send(number: int, data: bytes = b"") -> None:
        answers.write(HEADER.pack(number, len(data)) + data)
        answers.flush()

    def take(count: int) -> bytes:
        data = b""
        while len(data) < count:
            data += requests.read(count - len(data)) or sys.exit()
        return data

    answers.write(READY)
    streams: dict[int, socket.socket] = {}
    newest, beat = 0, 0.0
    while True:
        if time.monotonic() >= beat:
            send(0)
            beat = time.monotonic() + _HEARTBEAT_SECONDS
        watched: list[Any] = [requests, *streams.values()]
        ready = select.select(watched, [], [], _HEARTBEAT_SECONDS)[0]
        for number in [number for number, stream in streams.items() if stream in ready]:
            data = b""
            with suppress(OSError):
                data = streams[number].recv(CHUNK)
            send(number, data)
            if not data:
                streams.pop(number).close()
        if requests in ready:
            number, length = HEADER.unpack(take(HEADER.size))
            data = take(length)
            if number > newest:
                newest = number
                streams[number] = _open(json.loads(data), [requests, answers, *streams.values()])
            elif number in streams:
                with suppress(OSError):
                    streams[number].sendall(data) if data else streams[number].shutdown(socket.SHUT_WR)


def _open(request: dict[str, Any], inherited: list[Any]) -> socket.socket:
    if "socket" in request:
        stream = socket.socket(socket.AF_UNIX)
        if not stream.connect_ex(request["socket"]):
            return stream
        stream.close()
        return socket.socketpair()[0]  # it reads as closed at once
    with suppress(Exception):  # compiled once for all later calls; the child reports a failure
        importlib.import_module(request["module"])
    ours, theirs = socket.socketpair()
    if os.fork() == 0:
        try:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            for each in (ours, *inherited):
                each.close()
            _say(theirs, _answer(request, theirs))
        finally:
            os._exit(0)
    theirs.close()
    return ours


def _say(stream: socket.socket, message: dict[str, object]) -> None:
    stream.sendall(json.dumps(message).encode() + b"\n")


def _ask(stream: socket.socket, offset: int) -> Iterator[bytes]:
    """The bytes that a call is fed, from an offset on. They end early if the link goes silent."""
    _say(stream, {"offset": offset})
    stream.settimeout(SILENCE_SECONDS)
    with suppress(TimeoutError):
        while data := stream.recv(CHUNK):
            yield data


def _answer(request: dict[str, Any], stream: socket.socket) -> dict[str, object]:
    from nemoclaw.errors import NemoclawError

    try:
        function = getattr(importlib.import_module(request["module"]), request["function"])
        feed = [partial(_ask, stream)] if request["fed"] else []
        return {"result": json.loads(json.dumps(function(*feed, *request["arguments"])))}
    except NemoclawError as error:
        return {"error": [error.exit_code, error.code, error.message, error.hint]}
    except OSError as error:
        return {
            "osError": [error.errno, error.strerror or str(error), error.filename and str(error.filename)]
        }
    except Exception as error:
        return {"fault": f"{type(error).__name__}: {error}"}
