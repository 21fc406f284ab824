"""Talks to the hub about one revision: its listing, access to it, and what each refusal means."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Annotated, TypeVar
from urllib.parse import quote, urljoin

import msgspec
from msgspec import Meta, Struct

from nemoclaw.errors import Failed, NemoclawError, Refused
from nemoclaw.installer.downloads import client
from nemoclaw.installer.downloads.client import Head, LinkError
from nemoclaw.installer.downloads.listing import FORMAT_VERSION, Entry, HubFile, Listing
from nemoclaw.installer.downloads.transfer import Source
from nemoclaw.records import MALFORMED

T = TypeVar("T")

_LOG_IN = "set HF_TOKEN to a token from {hub}/settings/tokens"
_REFUSALS = {
    401: (
        "hub_token_needed",
        "{repo} is gated, private or unknown, and {token} (HTTP 401).",
        f"Accept the model's terms at {{hub}}/{{repo}}, and {_LOG_IN}.",
    ),
    403: (
        "hub_access_denied",
        "Access to {repo} is denied, and {token} (HTTP 403).",
        "Ask for access at {hub}/{repo}. If you have it, use a token that may read gated repositories.",
    ),
    404: (
        "model_not_found",
        "{hub} does not have {what} at revision {revision} (HTTP 404).",
        "Check that {hub}/{repo} still exists, and HF_ENDPOINT if it is set.",
    ),
    429: (
        "hub_rate_limited",
        "The hub is limiting requests for {repo} (HTTP 429). What has arrived is kept.",
        f"Wait a few minutes and try again. Limits are higher if you {_LOG_IN}.",
    ),
}


class _Lfs(Struct, frozen=True):
    oid: str
    size: int


class _Row(Struct, frozen=True, rename="camel"):
    type: str
    path: str
    oid: str
    size: int = 0
    lfs: _Lfs | None = None
    xet_hash: str | None = None

    def entry(self) -> Entry:
        if self.lfs is None:
            return Entry(self.size, self.oid)
        return Entry(self.size, self.oid, self.lfs.oid, self.lfs.size, self.xet_hash)


_CommitId = Annotated[str, Meta(pattern="^[0-9a-f]{40}$")]


class _Revision(Struct, frozen=True):
    sha: _CommitId


class _Commit(Struct, frozen=True):
    id: _CommitId


class HubApi:
    def __init__(self, repo: str, revision: str) -> None:
        self._repo, self._revision = repo, revision
        self._endpoint = (os.environ.get("HF_ENDPOINT", "").strip() or "https://huggingface.co").rstrip("/")
        self._headers = _credentials()

    def listing(self, check: Callable[[], None] = lambda: None) -> Listing:
        url = f"{self._endpoint}/api/models/{self._repo}/tree/{self._revision}?recursive=true&expand=false"
        rows: list[_Row] = []
        seen = set()
        while url not in seen:
            seen.add(url)
            head, page = self._page(url, list[_Row], check)
            rows += page
            if following := re.search(r'<([^>]*)>;\s*rel="next"', head.headers.get("link", "")):
                url = urljoin(url, following[1])
        # A gated model is listed for anyone, but with stars for the hashes of its weights.
        if any(row.lfs and row.lfs.oid.startswith("*") for row in rows):
            raise self._refusal(Refused, 403 if self._headers else 401, self._repo)
        return Listing(FORMAT_VERSION, {row.path: row.entry() for row in rows if row.type == "file"})

    def commits(self) -> Iterator[str]:
        """The newest first, as far as one page of history goes. Mirrors serve only the newest."""
        model = f"{self._endpoint}/api/models/{self._repo}"
        yield (newest := self._page(f"{model}/revision/{self._revision}", _Revision)[1].sha)
        with suppress(Refused):
            _, history = self._page(f"{model}/commits/{self._revision}", list[_Commit])
            yield from (commit.id for commit in history if commit.id != newest)

    def check_access(self, file: HubFile) -> None:
        try:
            head = client.first_byte(self.source(file).url, self._headers)
        except LinkError as error:
            raise self._unreachable(str(error)) from error
        if file.size or head.status != 416:  # an empty file has no first byte
            self._require(head, f"{file.path} of {self._repo}")

    def source(self, file: HubFile) -> Source:
        what = f"{file.path} of {self._repo}"
        url = f"{self._endpoint}/{self._repo}/resolve/{self._revision}/{quote(file.path)}"
        return Source(what, url, self._headers, lambda head: self._explain(Failed, head, what))

    def _page(self, url: str, shape: type[T], check: Callable[[], None] = lambda: None) -> tuple[Head, T]:
        headers = self._headers if client.same_origin(url, self._endpoint) else {}
        try:
            head, page = client.get_whole(url, headers, check)
            self._require(head, self._repo)
            return head, msgspec.json.decode(page, type=shape)
        except LinkError as error:
            raise self._unreachable(str(error)) from error
        except MALFORMED as error:
            raise self._unreachable("what answers there is not a hub") from error

    def _require(self, head: Head, what: str) -> None:
        if not head.ok:
            problem = f"{client.host(head.url)} answered HTTP {head.status}"
            raise self._explain(Refused, head, what) or self._unreachable(problem)

    def _explain(self, kind: type[NemoclawError], head: Head, what: str) -> NemoclawError | None:
        # The storage host never saw the token, so its refusals say nothing about the account.
        from_hub = client.same_origin(head.url, self._endpoint)
        if from_hub and head.headers.get("x-error-code") == "EgressLimitReached":
            message = f"Your account has used up its download allowance on the hub, so {what} is refused."
            return kind("hub_rate_limited", message, "Raise the allowance, or try again once it is renewed.")
        if head.status == 429 or (from_hub and head.status in _REFUSALS):
            return self._refusal(kind, head.status, what)
        return None

    def _refusal(self, kind: type[NemoclawError], status: int, what: str) -> NemoclawError:
        code, message, hint = _REFUSALS[status]
        words = {
            "hub": f"{self._endpoint.partition(':')[0]}://{client.host(self._endpoint)}",
            "repo": self._repo,
            "revision": self._revision[:7],
            "what": what,
            "token": "your token was not accepted for it" if self._headers else "no token is set",
        }
        return kind(code, message.format_map(words), hint.format_map(words))

    def _unreachable(self, problem: str) -> Refused:
        message = f"The hub at {client.host(self._endpoint)} cannot be reached: {problem}."
        return Refused("hub_unreachable", message, client.NETWORK_HINT)


def _credentials() -> dict[str, str]:
    """The user's login, found the way that the hub's own tools find it."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # read at import; refreshing a login makes a request
    from huggingface_hub import constants, get_token

    if constants.HF_HUB_OFFLINE:
        raise Refused(
            "hub_unreachable", "The hub is needed, but HF_HUB_OFFLINE is set.", "Unset HF_HUB_OFFLINE."
        )
    unusable = Refused(
        "hub_token_needed",
        "Your Hugging Face login cannot be read, or holds characters that no token has.",
        "Set HF_TOKEN to the bare token, or run `hf auth login` again.",
    )
    try:
        token = None if constants.HF_HUB_DISABLE_IMPLICIT_TOKEN else get_token()
    except Exception:  # it reads files and may exchange tokens; its messages are not ours to show
        raise unusable from None
    if token and not re.fullmatch(r"[!-~]+", token):
        raise unusable
    return {"Authorization": f"Bearer {token}"} if token else {}
