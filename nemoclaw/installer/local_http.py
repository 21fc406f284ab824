"""The one client for the engines that we serve from. It never uses a proxy."""

import json
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from io import BufferedReader
from typing import TYPE_CHECKING, Annotated, Any, TypeVar
from urllib.parse import urlsplit

from msgspec import Meta, Struct, convert

from nemoclaw.errors import Failed
from nemoclaw.records import MALFORMED

if TYPE_CHECKING:
    import http.client
    import ssl

T = TypeVar("T")
Count = Annotated[int, Meta(ge=0, lt=2**53)]

_LARGEST_ANSWER = 16 << 20
_LOOK_AT_LOG = "See `nemoclaw logs`."


class Answer(Struct, frozen=True):
    status: int
    body: bytes

    @property
    def json(self) -> dict[str, Any]:
        """Empty for anything but a JSON object."""
        return _object(self.body)

    @property
    def complaint(self) -> str:
        return (
            f"HTTP {self.status}: {error_text(self.json) or self.body[:300].decode(errors='replace').strip()}"
        )


class Delta(Struct, frozen=True):
    content: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[object] | None = None


class Choice(Struct, frozen=True):
    delta: Delta | None = None
    finish_reason: str | None = None


class Usage(Struct, frozen=True):
    completion_tokens: Count | None = None


class Chunk(Struct, frozen=True):
    """One event of a streamed completion."""

    choices: list[Choice] | None = None
    usage: Usage | None = None


def shaped(answer: object, shape: type[T]) -> T:
    try:
        return convert(answer, shape)
    except MALFORMED as error:
        raise Failed("engine_error", f"The engine's answer is malformed: {error}.", _LOOK_AT_LOG) from error


def call(
    url: str,
    body: object = None,
    *,
    key: str | None = None,
    method: str | None = None,
    timeout: float = 10,
    certificate: str | None = None,
) -> Answer:
    """A GET, or a POST of `body`: an open file as it is, anything else as JSON."""
    with _exchange(url, body, key, method, timeout, certificate) as response:
        return Answer(response.status, response.read(_LARGEST_ANSWER))


def stream(
    url: str, body: object, *, key: str | None = None, timeout: float, certificate: str | None = None
) -> Iterator[dict[str, Any]]:
    """Each object of a JSON-lines or event stream; `timeout` limits a silence, not the whole."""
    with _exchange(url, body, key, None, timeout, certificate) as response:
        if response.status != 200:
            complaint = Answer(response.status, response.read(_LARGEST_ANSWER)).complaint
            raise Failed("engine_error", f"{url} answered {complaint}", _LOOK_AT_LOG)
        while line := response.readline(_LARGEST_ANSWER):
            item = _object(line.removeprefix(b"data:"))
            # Engines report a late failure inside the stream, under HTTP 200.
            if text := error_text(item):
                raise Failed("engine_error", text, _LOOK_AT_LOG)
            if item:
                yield item


def stream_chat(
    url: str, key: str | None, body: Mapping[str, Any], timeout: float, certificate: str | None = None
) -> Iterator[Chunk]:
    events = stream(
        f"{url}/chat/completions", {**body, "stream": True}, key=key, timeout=timeout, certificate=certificate
    )
    return (shaped(event, Chunk) for event in events)


def error_text(item: Mapping[str, Any]) -> str:
    error = item.get("error") or ""
    return str(error.get("message", error) if isinstance(error, dict) else error)[:1000]


@contextmanager
def _exchange(
    url: str, body: object, key: str | None, method: str | None, timeout: float, certificate: str | None
) -> Iterator["http.client.HTTPResponse"]:
    import http.client
    import ssl

    parts = urlsplit(url)
    headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {})
    payload = body if body is None or isinstance(body, BufferedReader) else json.dumps(body).encode()
    target = parts._replace(scheme="", netloc="").geturl()
    try:
        with closing(_connection(parts.netloc, timeout, certificate)) as connection:
            connection.request(method or ("GET" if body is None else "POST"), target, payload, headers)
            with connection.getresponse() as response:
                yield response
    except TimeoutError as error:
        raise Failed("engine_silent", f"{url} gave no answer in {timeout:.0f} s.", _LOOK_AT_LOG) from error
    except ssl.SSLCertVerificationError as error:
        raise Failed(
            "tls_invalid",
            f"{url} cannot be verified against {certificate}: {error.verify_message}.",
            "Renew that certificate, or give another with `nemoclaw install --tls-certificate FILE`.",
        ) from error
    except (OSError, http.client.HTTPException) as error:
        reason = getattr(error, "strerror", None) or error
        raise Failed("engine_unreachable", f"{url} does not answer: {reason}.", _LOOK_AT_LOG) from error


def _connection(host: str, timeout: float, certificate: str | None) -> "http.client.HTTPConnection":
    import http.client

    if certificate:
        return http.client.HTTPSConnection(host, timeout=timeout, context=trusting(certificate))
    return http.client.HTTPConnection(host, timeout=timeout, blocksize=1 << 20)


def trusting(certificate: str) -> "ssl.SSLContext":
    """Trusts what that file holds and nothing else, whoever signed it."""
    import ssl

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    try:
        context.load_verify_locations(certificate)
    except OSError as error:
        why = "it is not PEM" if isinstance(error, ssl.SSLError) else error.strerror
        raise Failed(
            "tls_invalid", f"Cannot read the TLS certificate {certificate}: {why}.", "Put that file back."
        ) from error
    return context


def _object(text: bytes) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
