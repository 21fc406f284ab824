"""What the guard costs: time added to the first token, and peak memory under 200 open streams."""

import asyncio
import json
import multiprocessing
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import aiohttp
import psutil
from aiohttp import web

KEY = "benchmark"
PAIRS = 500
STREAMS = 200


def run() -> list[tuple[str, float, str]]:
    with _engine() as engine:
        with _guard(engine) as (guard, _):
            rows = [("Guard: added to the first token, median ms", asyncio.run(_added(engine, guard)), "< 1")]
        for kilobytes, target in ((1, "< 100"), (256, "< 150")):
            with _guard(engine) as (guard, process):
                peak = asyncio.run(_peak_memory(guard, process, kilobytes))
            rows.append((f"Guard: {STREAMS} streams, {kilobytes} KB prompts, peak MB", peak, target))
    return rows


async def _added(engine: str, guard: str) -> float:
    """Requests alternate on open connections, so that a busy machine slows both sides alike."""
    body = _body(1)

    async def first_token(url: str) -> float:
        started = time.perf_counter()
        async with session.post(url + "/v1/chat/completions", data=body) as response:
            await response.content.readline()
            waited = time.perf_counter() - started
            await response.read()
        return waited

    async with _session() as session:
        differences = [await first_token(guard) - await first_token(engine) for _ in range(PAIRS)]
    return statistics.median(differences) * 1e3


async def _peak_memory(guard: str, process: psutil.Process, kilobytes: int) -> float:
    body = _body(kilobytes)

    async def stream() -> None:
        response = await session.post(guard + "/v1/chat/completions", data=body, headers={"X-Endless": "1"})
        held.append(response)
        for _ in range(40):
            await response.content.readuntil(b"\n\n")

    held: list[aiohttp.ClientResponse] = []  # No stream ends before all have run.
    peak = 0
    async with _session() as session:
        streams = asyncio.gather(*(stream() for _ in range(STREAMS)))
        while not streams.done():
            peak = max(peak, process.memory_info().rss)
            await asyncio.sleep(0.002)
        await streams
        for response in held:
            response.close()
    return peak / 1e6


def _session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0), headers={"x-api-key": KEY}, raise_for_status=True
    )


def _body(kilobytes: int) -> bytes:
    return json.dumps({"messages": [{"role": "user", "content": "x" * kilobytes * 1024}]}).encode()


def _serve_tokens(listener: socket.socket) -> None:
    async def complete(request: web.Request) -> web.StreamResponse:
        await request.read()
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        while True:
            await response.write(b'data: {"choices": [{"delta": {"content": "token"}}]}\n\n')
            if "X-Endless" not in request.headers:
                return response
            await asyncio.sleep(0.05)

    application = web.Application()
    application.router.add_post("/v1/chat/completions", complete)
    web.run_app(application, sock=listener, backlog=STREAMS, handler_cancellation=True, print=None)


@contextmanager
def _engine() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        process = multiprocessing.Process(target=_serve_tokens, args=(listener,))
        process.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            process.kill()
            process.join()


@contextmanager
def _guard(engine: str) -> Iterator[tuple[str, psutil.Process]]:
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        key_file = Path(folder, "key")
        key_file.write_text(KEY)
        command = [sys.executable, "-m", "nemoclaw.installer.guard", "--listen", "127.0.0.1"]
        command += ["--port", str(port), "--upstream", engine, "--key-file", str(key_file)]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                assert process.stderr
                said = process.stderr.readline()
                assert "Listening" in said, said
                yield f"http://127.0.0.1:{port}", psutil.Process(process.pid)
            finally:
                process.terminate()
