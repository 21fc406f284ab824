"""Brings one file to disk: resumed to the byte, retried while there is hope, and checked by its hash."""

from collections.abc import Callable, Mapping
from pathlib import Path

from msgspec import Struct

from nemoclaw import units
from nemoclaw.errors import Failed, NemoclawError, Refused
from nemoclaw.installer.downloads import client, disk
from nemoclaw.installer.downloads.client import Head, LinkError, Silent
from nemoclaw.installer.downloads.disk import Content, Partial
from nemoclaw.installer.downloads.watch import POLL_SECONDS, Patience, RateLimit, Watch
from nemoclaw.installer.onsite.layout import remaining

__all__ = [
    "Patience",
    "RateLimit",
    "Source",
    "Watch",
    "discard",
    "fetch",
    "fill",
    "get_small",
    "remaining",
    "remote_size",
    "unreachable",
]

_LONGEST_RETRY_AFTER = 300
_LONGEST_ANSWER = 32 << 30  # the hub's storage sends no more than 50 GB in one
_CORRUPT_HINT = "Try again. If it happens again, a proxy or a mirror is changing the file."


class Source(Struct, frozen=True):
    name: str
    """What messages call the file."""
    url: str
    headers: Mapping[str, str] = {}
    explain: Callable[[Head], NemoclawError | None] = lambda head: None
    """Gives a better error than the bare status, where the caller knows the server."""


def fetch(url: str, destination: Path, sha256: str, size: int | None, watch: Watch) -> None:
    """Makes `destination` hold the file. One that is already there is kept if its hash is right."""
    content = Content(sha256.lower(), size)
    with disk.explained(destination), disk.claim(destination, watch) as file:
        if not content.is_in(destination, watch):
            destination.unlink(missing_ok=True)
            partial = Partial(file, content, watch)
            fill(partial, Source(destination.name, url), content, watch)
            partial.publish(destination)
    watch.progress(disk.size_of(destination))


def discard(destination: Path) -> None:
    with disk.explained(destination):
        destination.unlink(missing_ok=True)
        disk.partial_path(destination).unlink(missing_ok=True)


def remote_size(url: str) -> int | None:
    """Proves within seconds that the file is on offer, and gives its size if the server tells."""
    try:
        head = client.first_byte(url, {})
    except LinkError as error:
        raise unreachable(url, error) from error
    if not head.ok:
        raise _turned_away(Refused, url.partition("?")[0].rpartition("/")[2], head)
    return head.span[1]


def get_small(url: str, headers: Mapping[str, str]) -> tuple[int, bytes]:
    """The status and body of a small document. Refuses only if no whole answer comes."""
    try:
        head, document = client.get_whole(url, headers)
    except LinkError as error:
        raise unreachable(url, error) from error
    return head.status, document


def fill(partial: Partial, source: Source, content: Content, watch: Watch) -> None:
    """Completes `partial`, or raises. Bytes that are known to be wrong are never kept."""
    inherited = partial.size > 0
    watch.progress(partial.size)
    _persist(partial, source, content, watch)
    if partial.digest != content.digest and inherited:  # the fault may lie in what an earlier run left
        partial.clear()
        _persist(partial, source, content, watch)
    if (found := partial.digest) != content.digest:
        partial.clear()
        raise Failed(
            "download_corrupt",
            f"{source.name} from {client.host(source.url)} has the hash {found}, not {content.digest}. "
            "It was deleted.",
            _CORRUPT_HINT,
        )


def _persist(partial: Partial, source: Source, content: Content, watch: Watch) -> None:
    """Asks for the rest until it is there, or until the pauses run out with no new byte."""
    pauses, furthest = iter(watch.patience.pauses), partial.size
    while partial.digest != content.digest and (content.size is None or partial.size < content.size):
        asked_to_wait = 0
        try:
            head = _attempt(partial, source, content, watch)
        except LinkError as error:
            failure: NemoclawError = _broken(source, partial, error)
        else:
            if head.ok or head.status == 416:  # 416: there is nothing after what we hold
                return
            failure = source.explain(head) or _turned_away(Failed, source.name, head)
            if head.status not in (408, 429) and head.status < 500:
                raise failure
            asked_to_wait = head.retry_after
        if partial.size > furthest:
            pauses, furthest = iter(watch.patience.pauses), partial.size
        if (pause := next(pauses, None)) is None or asked_to_wait > _LONGEST_RETRY_AFTER:
            raise failure
        watch.wait(max(pause, asked_to_wait))


def _attempt(partial: Partial, source: Source, content: Content, watch: Watch) -> Head:
    if watch.offline:  # a file of the right size passes preflight, and may then prove damaged
        raise Failed(
            "offline_missing",
            f"{source.name} is damaged here, and --offline forbids fetching it.",
            "Bring it again with `nemoclaw cache import DIR`.",
        )
    headers = {**source.headers, "Range": f"bytes={partial.size}-"} if partial.size else source.headers
    if (content.size or 0) - partial.size > _LONGEST_ANSWER:  # it ends early, and the rest is asked for
        headers = {**headers, "Range": f"bytes={partial.size}-{partial.size + _LONGEST_ANSWER - 1}"}
    chunk = client.CHUNK
    if watch.limit:
        chunk = min(chunk, int(watch.limit.bytes_per_second * POLL_SECONDS) + 1)
    with client.get(source.url, headers, watch.patience.silence, watch.wait, chunk) as (head, body):
        if not head.ok:
            return head
        start, total = head.span
        if None not in (total, content.size) and total != content.size:
            # Typically a login page. What is already on disk is not to blame, and stays.
            raise Failed(
                "download_corrupt",
                f"{client.host(head.url)} offers {total:,} bytes for {source.name}, not {content.size:,}.",
                _CORRUPT_HINT,
            )
        if start == 0:  # also a server that ignores Range
            partial.clear()
        if start != partial.size:
            raise LinkError("the server sent another part of the file than was asked for")
        expected = total if content.size is None else content.size
        for data in body:
            partial.append(data)
            if expected is not None and partial.size > expected:
                break
            if watch.limit:
                watch.wait(watch.limit.delay(len(data)))
        if expected is not None and partial.size < expected:
            raise LinkError("the connection closed early")
        return head


def _broken(source: Source, partial: Partial, error: LinkError) -> Failed:
    return Failed(
        "download_stalled" if isinstance(error, Silent) else "download_failed",
        f"Fetching {source.name} from {client.host(source.url)} kept failing: {error}. "
        f"The {units.size(partial.size)} that arrived are kept.",
        "Check the network and the proxy settings, then run `nemoclaw resume`.",
    )


def unreachable(url: str, error: LinkError) -> Refused:
    return Refused("download_failed", f"{client.host(url)} cannot be reached: {error}.", client.NETWORK_HINT)


def _turned_away(kind: type[NemoclawError], name: str, head: Head) -> NemoclawError:
    return kind(
        "download_failed",
        f"{client.host(head.url)} answered HTTP {head.status} for {name}.",
        "Try again later. If it lasts, check whether a proxy or a firewall blocks that host.",
        {"status": head.status},
    )
