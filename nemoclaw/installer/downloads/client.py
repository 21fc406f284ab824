"""The HTTP client for the outside world: it honours proxies and trust settings, and can always be left."""

import functools
import os
import queue
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING
from urllib.parse import unquote, urljoin, urlsplit

from msgspec import Struct

from nemoclaw.installer.downloads.watch import POLL_SECONDS
from nemoclaw.version import VERSION

if TYPE_CHECKING:
    import ssl

    import urllib3

CHUNK = 1 << 20
QUICK_SECONDS = 6
NETWORK_HINT = "Check the network and the proxy settings (HTTPS_PROXY, NO_PROXY), then try again."
_SMALL_BODY = 16 << 20
_REDIRECTS = 10
_CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


class LinkError(Exception):
    """The exchange broke. The text holds no URL or header, which may hold secrets."""


class Silent(LinkError):
    """Nothing arrived in time."""


class Head(Struct, frozen=True):
    url: str
    """Who answered, after redirects."""
    status: int
    headers: Mapping[str, str]
    """Names are lower case."""

    @property
    def ok(self) -> bool:
        return self.status in (200, 206)

    @property
    def span(self) -> tuple[int | None, int | None]:
        """Where in the file the body starts, and the whole file's size, as far as the server says."""
        if self.status == 200:
            return 0, whole_number(self.headers.get("content-length", ""))
        part, _, total = self.headers.get("content-range", "").removeprefix("bytes ").partition("/")
        return whole_number(part.partition("-")[0]), whole_number(total)

    @property
    def retry_after(self) -> int:
        """Seconds. The hub tells them in RateLimit, which it also sends while requests remain."""
        spent = re.search(r";\s*r=0\s*;\s*t=(\d+)", self.headers.get("ratelimit", ""))
        return whole_number(spent[1] if spent else self.headers.get("retry-after", "")) or 0


def whole_number(text: str) -> int | None:
    return int(text) if text.isdecimal() and len(text) < 20 else None


def host(url: str) -> str:
    """The part of a URL that is safe to show."""
    return urlsplit(url).netloc.rpartition("@")[2] or url


def same_origin(one: str, other: str) -> bool:
    return urlsplit(one.lower())[:2] == urlsplit(other.lower())[:2]


@contextmanager
def get(
    url: str, headers: Mapping[str, str], silence: float, check: Callable[[], None], chunk: int = CHUNK
) -> Iterator[tuple[Head, Iterator[bytes]]]:
    """The answer to a GET and its body. While waiting it calls `check`, which may raise to leave.

    A thread of its own does the receiving. So a name lookup or a read that hangs never holds the caller,
    and the caller's hashing and writing overlap with the network.
    """
    inbox: queue.Queue[Head | bytes | LinkError] = queue.Queue(maxsize=4)
    left = threading.Event()

    def receive() -> None:
        for item in _exchange(url, headers, silence, chunk):
            if left.is_set():
                return
            inbox.put(item)

    def take() -> Head | bytes:
        deadline = time.monotonic() + silence + 1  # the socket's own limit comes first where it applies
        while time.monotonic() < deadline:
            check()
            try:
                item = inbox.get(timeout=POLL_SECONDS)
            except queue.Empty:
                continue
            if isinstance(item, LinkError):
                raise item
            return item
        raise Silent(f"nothing arrived for {silence:g} s")

    def body() -> Iterator[bytes]:
        while data := take():
            assert isinstance(data, bytes)
            yield data

    threading.Thread(target=receive, name="receive", daemon=True).start()
    try:
        head = take()
        assert isinstance(head, Head)
        yield head, body()
    finally:
        left.set()
        while not inbox.empty():  # frees a receiver that waits for room
            inbox.get()


def first_byte(url: str, headers: Mapping[str, str]) -> Head:
    """Tries a file the way that a download would, since signed URLs and proxies may treat HEAD otherwise."""
    with get(url, {**headers, "Range": "bytes=0-0"}, QUICK_SECONDS, lambda: None, chunk=1) as (head, _):
        return head


def get_whole(
    url: str, headers: Mapping[str, str], check: Callable[[], None] = lambda: None
) -> tuple[Head, bytes]:
    """A small document, within seconds."""
    deadline = time.monotonic() + 5 * QUICK_SECONDS
    document = bytearray()
    with get(url, headers, QUICK_SECONDS, check) as (head, body):
        for data in body:
            document += data
            if len(document) > _SMALL_BODY or time.monotonic() > deadline:
                raise LinkError("the answer does not end")
    return head, bytes(document)


def _exchange(
    url: str, headers: Mapping[str, str], silence: float, chunk: int
) -> Iterator[Head | bytes | LinkError]:
    """The head, the body in pieces and an empty piece; or, at any point, the error that ended it."""
    from urllib3 import Timeout, exceptions

    headers = {"User-Agent": f"nemoclaw/{VERSION}", "Accept-Encoding": "identity", **headers}
    # The limit on connecting is for each of a host's addresses, so it leaves time to try another.
    timeout = Timeout(connect=silence / 2, read=silence)
    try:
        for _ in range(_REDIRECTS):
            with (
                _route(url) as pool,
                pool.request(
                    "GET",
                    url,
                    headers=headers,
                    timeout=timeout,
                    retries=False,
                    redirect=False,
                    preload_content=False,
                ) as response,
            ):
                if not (location := response.get_redirect_location()):
                    yield Head(url, response.status, {k.lower(): v for k, v in response.headers.items()})
                    yield from _pieces(response, chunk)
                    yield b""
                    return
            previous, url = url, urljoin(url, location)
            if not same_origin(previous, url):
                headers = {name: value for name, value in headers.items() if name.lower() != "authorization"}
        yield LinkError("too many redirects")
    except LinkError as error:
        yield error
    except exceptions.ReadTimeoutError:
        yield Silent(f"nothing arrived for {silence:g} s")
    except (exceptions.HTTPError, OSError, ValueError) as error:
        through = "through the proxy: " if isinstance(error, exceptions.ProxyError) else ""
        yield LinkError(through + _reason(error))


def _pieces(response: "urllib3.BaseHTTPResponse", chunk: int) -> Iterator[bytes]:
    """Gathers reads, as TLS gives only 16 KiB at a time, yet keeps a slow link's bytes flowing."""
    held: list[bytes] = []
    count, due = 0, 0.0
    try:
        while data := response.read1(chunk - count, decode_content=False):
            held.append(data)
            count += len(data)
            if count >= chunk or time.monotonic() >= due:
                yield b"".join(held)
                held, count, due = [], 0, time.monotonic() + POLL_SECONDS
    except Exception:
        if held:
            yield b"".join(held)
        raise
    if held:
        yield b"".join(held)


def _reason(error: BaseException) -> str:
    """The system's words for the first cause. The library's own may quote a URL or a header."""
    if isinstance(error, ValueError) and not isinstance(error, OSError):
        return "the address or the proxy setting is not a valid http(s) URL"
    if cause := error.__cause__ or error.__context__:
        return _reason(cause)
    if isinstance(error, OSError):
        return error.strerror or str(error)
    return "the connection broke"


def _route(url: str) -> "urllib3.PoolManager":
    from urllib.request import getproxies, proxy_bypass

    import urllib3

    scheme = urlsplit(url).scheme
    trust = _trust(tuple(os.environ.get(name) for name in _CA_VARIABLES)) if scheme == "https" else None
    proxies = getproxies()
    address = (proxies.get(scheme) or proxies.get("all") or "").strip()
    if not address or proxy_bypass(host(url)):
        return urllib3.PoolManager(ssl_context=trust)
    proxy = urllib3.util.parse_url(address if "://" in address else f"http://{address}")
    login = urllib3.make_headers(proxy_basic_auth=unquote(proxy.auth) if proxy.auth else None)
    return urllib3.ProxyManager(proxy._replace(auth=None).url, proxy_headers=login, ssl_context=trust)


@functools.cache
def _trust(bundles: tuple[str | None, ...]) -> "ssl.SSLContext":
    """The system's authorities, and those that the user has named for other tools."""
    import ssl

    if sys.platform == "darwin":  # Python's OpenSSL does not read the keychain
        import truststore

        context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    else:
        context = ssl.create_default_context()
    for bundle in set(filter(None, bundles)):
        try:
            context.load_verify_locations(bundle)
        except OSError as error:
            raise LinkError(f"the certificates in {bundle} cannot be read") from error
    return context
