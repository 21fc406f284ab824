"""Relays inference requests that carry the key to the engine, and nothing else."""

import asyncio
import errno
import hmac
import logging
import socket
import ssl
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

import aiohttp
from aiohttp import web

from nemoclaw import units

log = logging.getLogger("guard")

BODY_LIMIT = 64_000_000

# Matched against the path as it was sent, so no other spelling can mean something else to the engine.
ROUTES = frozenset(
    {
        ("GET", "/v1/models"),
        ("POST", "/v1/chat/completions"),
        ("POST", "/v1/completions"),
        ("POST", "/v1/embeddings"),
        ("POST", "/v1/responses"),
        ("POST", "/v1/messages"),
        ("POST", "/v1/messages/count_tokens"),
        # Ollama's own chat route, and the two that its clients read about models from.
        ("POST", "/api/chat"),
        ("POST", "/api/show"),
        ("GET", "/api/tags"),
    }
)

_HOP_BY_HOP = frozenset(
    {
        "connection",
        "keep-alive",
        "proxy-authenticate",
        "proxy-authorization",
        "proxy-connection",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    }
)
# Ollama answers 403 to a Host or an Origin that is not local.
_NOT_FOR_THE_ENGINE = _HOP_BY_HOP | {
    "authorization",
    "x-api-key",
    "host",
    "origin",
    "expect",
    "content-length",
}

_ERRORS = {
    "invalid_api_key": (401, "The API key is missing or wrong. Send it as a Bearer token or as x-api-key."),
    "route_denied": (404, "Only the inference routes are served here."),
    "request_too_large": (413, f"The request body is over the limit of {units.size(BODY_LIMIT)}."),
    "engine_unreachable": (502, "The engine did not answer. Run `nemoclaw status` on the serving machine."),
    "too_many_connections": (503, "The serving machine has reached its limit of open files. Try again."),
}


@dataclass(frozen=True)
class Guard:
    upstream: str
    key_file: Path
    upstream_key_file: Path | None

    async def serve(self, listener: socket.socket, tls: ssl.SSLContext | None) -> None:
        async with aiohttp.ClientSession(
            # Shorter than vLLM's and llama.cpp's five seconds: a streamed body cannot be sent again
            # if the engine closes an idle connection just as we reuse it.
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=2),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=30),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            auto_decompress=False,
            trust_env=False,
        ) as engine:
            server = web.Server(
                lambda request: self._answer(request, engine),
                handler_cancellation=True,  # Closes the engine's connection when the client leaves.
                auto_decompress=False,
                keepalive_timeout=75,
                access_log=None,
            )
            loop = asyncio.get_running_loop()
            accepting = await loop.create_server(server, sock=listener, ssl=tls, backlog=1024)
            log.info("Listening on %s port %d.", *listener.getsockname()[:2])
            await accepting.serve_forever()

    async def _answer(self, request: web.BaseRequest, engine: aiohttp.ClientSession) -> web.StreamResponse:
        try:
            admitted = _carries(request, self.key_file.read_bytes().strip())
        except OSError as error:
            return _error("too_many_connections" if error.errno == errno.EMFILE else "invalid_api_key")
        if not admitted:
            return _error("invalid_api_key")
        path = request.raw_path.partition("?")[0]  # No listed route needs a query.
        if (request.method, path) not in ROUTES:
            return _error("route_denied")
        if (request.content_length or 0) > BODY_LIMIT:
            return _error("request_too_large")

        body = _Body(request)
        try:
            reply = await engine.request(
                request.method,
                self.upstream + path,
                headers=self._headers_for_the_engine(request),
                data=body if request.method == "POST" else None,
                allow_redirects=False,
            )
        except (aiohttp.ClientError, OSError) as error:
            if body.received > BODY_LIMIT:
                return _error("request_too_large")
            log.warning("No answer from the engine to %s: %s.", path, type(error).__name__)
            return _error("engine_unreachable")
        async with reply:
            return await _relay(reply, request)

    def _headers_for_the_engine(self, request: web.BaseRequest) -> list[tuple[str, str]]:
        headers = _end_to_end(request, _NOT_FOR_THE_ENGINE)
        if request.method == "POST" and request.content_length is not None:
            headers.append(("Content-Length", str(request.content_length)))
        if self.upstream_key_file:
            headers.append(("Authorization", f"Bearer {self.upstream_key_file.read_text().strip()}"))
        return headers


class _Body:
    """A request's body as it arrives, broken off at the limit."""

    def __init__(self, request: web.BaseRequest) -> None:
        self._request = request
        self.received = 0

    async def __aiter__(self) -> AsyncIterator[bytes]:
        if self._request.headers.get("Expect", "").lower() == "100-continue":
            await self._request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        async for chunk in self._request.content.iter_any():
            self.received += len(chunk)
            if self.received > BODY_LIMIT:
                raise aiohttp.ClientPayloadError("over the limit")
            yield chunk


def _carries(request: web.BaseRequest, key: bytes) -> bool:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    offers = (token if scheme.lower() == "bearer" else "", request.headers.get("x-api-key", ""))
    return bool(key) and any(
        hmac.compare_digest(offer.strip().encode(errors="surrogateescape"), key) for offer in offers
    )


async def _relay(reply: aiohttp.ClientResponse, request: web.BaseRequest) -> web.StreamResponse:
    response = web.StreamResponse(status=reply.status, headers=_end_to_end(reply, _HOP_BY_HOP))
    try:
        await response.prepare(request)
        async for chunk in reply.content.iter_any():
            await response.write(chunk)
    except (aiohttp.ClientError, OSError):
        # Ending the response in the usual way would pass half an answer off as a whole one.
        if request.transport:
            request.transport.close()
    return response


def _end_to_end(
    message: web.BaseRequest | aiohttp.ClientResponse, dropped: frozenset[str]
) -> list[tuple[str, str]]:
    named = ",".join(message.headers.getall("Connection", ())).lower().split(",")
    dropped = dropped.union(name.strip() for name in named)
    return [(name, value) for name, value in message.headers.items() if name.lower() not in dropped]


def _error(code: str) -> web.Response:
    status, message = _ERRORS[code]
    kind = "invalid_request_error" if status < 500 else "server_error"
    response = web.json_response(
        {"error": {"message": message, "type": kind, "param": None, "code": code}},
        status=status,
        headers={"Server": "nemoclaw"} | ({"WWW-Authenticate": "Bearer"} if status == 401 else {}),
    )
    response.force_close()
    return response
