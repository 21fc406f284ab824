"""Asks a registry for an image through the daemon, with the user's Docker login and a watch on stalls."""

import json
import queue
import re
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from nemoclaw.errors import Failed
from nemoclaw.installer.containers.daemon import Daemon
from nemoclaw.installer.downloads.watch import POLL_SECONDS, Watch

if TYPE_CHECKING:
    from requests import Response

# In multiples of the downloader's patience. Docker drops a cancelled pull's layers, so giving up is dear.
_DOWNLOAD_SILENCE, _UNPACK_SILENCE = 4, 60
_RETRIES = 3  # after the longest pauses, since Docker has made its own quick attempts
_FETCHED = frozenset({"Verifying Checksum", "Download complete", "Extracting", "Pull complete"})
_HELD = _FETCHED | {"Already exists"}
_NGC_LOGIN = "Run `docker login nvcr.io` with the user name $oauthtoken and an NGC API key as the password."
_RETRIED = frozenset({"registry_unreachable", "registry_rate_limited", "pull_stalled"})
# The daemon passes on a registry's words more faithfully than its status.
_COMPLAINTS = (
    (
        r"toomanyrequests|too many requests|(status|HTTP|code):? 429",
        "registry_rate_limited",
        "is limiting requests",
        "Wait a while, or run `docker login {registry}` for a higher limit.",
    ),
    (
        r"unauthorized|authentication required|no basic auth|(status|HTTP|code):? 401",
        "registry_unauthorized",
        "did not accept your Docker login",
        "Run `docker login {registry}` again: the saved key may have expired.",
    ),
    (
        r"(?<!permission )denied|forbidden|(status|HTTP|code):? 403",
        "registry_forbidden",
        "does not let your account have the image",
        "Accept the image's terms on {registry}, or log in with a key that may read it.",
    ),
    (
        r"manifest unknown|name unknown|not found|no matching manifest",
        "image_not_found",
        "does not have the image",
        "Upgrade nemoclaw, or choose another preset.",
    ),
    (
        r"dial tcp|lookup |timeout|deadline|connection re|EOF|x509|tls:|proxyconnect|status: 5\d\d",
        "registry_unreachable",
        "cannot be reached",
        "Check the network. Docker's daemon has proxy settings of its own, and does not use yours.",
    ),
)


class Source:
    """An image on its registry."""

    def __init__(self, daemon: Daemon, ref: str) -> None:
        from docker.auth import resolve_repository_name

        self.daemon, self.ref = daemon, ref
        self.repository, _, self.digest = ref.partition("@")
        self.registry: str = resolve_repository_name(self.repository)[0]
        self.helper_fault: str | None = None

    @cached_property
    def _login(self) -> dict[str, Any]:
        """Empty without one. A broken credential helper must not keep a public image from us."""
        from docker.auth import load_config
        from docker.errors import DockerException

        try:
            return load_config().resolve_authconfig(self.registry) or {}
        except (DockerException, OSError, ValueError) as error:
            self.helper_fault = str(error)[:300]
            return {}

    def check(self) -> None:
        """Fetches the manifest alone."""
        try:
            with self.daemon.api() as api:
                api.inspect_distribution(self.ref, auth_config=self._login)
        except Failed as error:
            raise self._explained(error) from error

    def pull(self, watch: Watch, phase: Callable[[str], None]) -> None:
        pauses = iter(watch.patience.pauses[-_RETRIES:])
        while True:
            try:
                return self._pull_once(watch, phase)
            except Failed as error:
                explained = self._explained(error)
                if explained.code not in _RETRIED or (pause := next(pauses, None)) is None:
                    raise explained from error
                phase(f"trying again in {pause:.0f} s: {explained.message}")
                watch.wait(pause)

    def _pull_once(self, watch: Watch, phase: Callable[[str], None]) -> None:
        layers, stream = _Layers(), _Stream(self.daemon, self._request)
        try:
            while (event := stream.next()) is not None:
                watch.wait()
                # A late failure is an event under HTTP 200.
                if words := (event.get("errorDetail") or {}).get("message") or event.get("error"):
                    raise self.daemon.refusal(words)
                before = layers.fetched_bytes
                if layers.advanced_by(event):
                    if layers.fetched_bytes != before:
                        watch.progress(layers.fetched_bytes)
                    phase("unpacking" if layers.unpacking else "downloading")
                limit = watch.patience.silence * (_UNPACK_SILENCE if layers.unpacking else _DOWNLOAD_SILENCE)
                if time.monotonic() - layers.moved > limit:
                    raise Failed(
                        "pull_stalled",
                        f"The pull of {self.repository}{self.daemon.place} got nowhere for {limit:.0f} s.",
                        "Check the network and Docker's disk.",
                    )
        finally:
            stream.close()
        if self.daemon.image(self.ref) is None:
            raise self.daemon.refusal(f"the pull ended without {self.ref}")

    def _request(self) -> "Response":
        """The SDK's own pull cannot be hung up on, and Docker goes on with a pull until it is."""
        from docker.auth import encode_header

        with self.daemon.api() as api:
            return api.post(
                f"{api.base_url}/v{api.api_version}/images/create",
                params={"fromImage": self.repository, "tag": self.digest},
                headers={"X-Registry-Auth": encode_header(self._login)},
                stream=True,
                timeout=None,
            )

    def _explained(self, error: Failed) -> Failed:
        found = (it for it in _COMPLAINTS if re.search(it[0], error.message, re.IGNORECASE))
        if error.code != "docker_failed" or not (complaint := next(found, None)):
            return error
        _, code, what, hint = complaint
        if code in {"registry_unauthorized", "registry_forbidden"} and not self._login:
            code, what = "registry_login_needed", "wants a login"
            hint = _NGC_LOGIN if self.registry == "nvcr.io" else "Run `docker login {registry}`."
            if self.helper_fault:
                code = "docker_credentials_broken"
                what += f", and Docker's credential helper failed ({self.helper_fault})"
                hint = "Mend or remove credsStore and credHelpers in ~/.docker/config.json, then log in."
        return Failed(
            code,
            f"For {self.repository}, {self.registry} {what}. {error.message}",
            hint.format(registry=self.registry),
        )


class _Layers:
    """How far a pull is. A repeated figure is no progress, however often Docker sends it."""

    def __init__(self) -> None:
        self._fetched: dict[str, int] = {}
        self.moved = time.monotonic()
        self._totals: dict[str, int] = {}
        self._states: dict[str, tuple[str, object]] = {}

    @property
    def fetched_bytes(self) -> int:
        return sum(self._fetched.values())

    @property
    def unpacking(self) -> bool:
        return bool(self._states) and all(status in _HELD for status, _ in self._states.values())

    def advanced_by(self, event: dict[str, Any]) -> bool:
        layer, status, detail = event.get("id"), event.get("status", ""), event.get("progressDetail")
        if not layer or detail is None or self._states.get(layer) == (status, detail):
            return False
        self._states[layer], self.moved = (status, detail), time.monotonic()
        if status == "Downloading":
            self._fetched[layer], self._totals[layer] = detail.get("current", 0), detail.get("total", 0)
        elif status in _FETCHED and layer in self._totals:
            self._fetched[layer] = self._totals[layer]
        return True


class _Stream:
    """A pull's events, read on a thread of their own so that a silence can be timed."""

    def __init__(self, daemon: Daemon, request: Callable[[], "Response"]) -> None:
        self._events: queue.SimpleQueue[dict[str, Any] | Exception | None] = queue.SimpleQueue()
        self._response: Response | None = None
        self._closed = False
        threading.Thread(target=self._read, args=(daemon, request), daemon=True).start()

    def next(self) -> dict[str, Any] | None:
        """Empty after a short silence, and None at the end."""
        try:
            event = self._events.get(timeout=POLL_SECONDS)
        except queue.Empty:
            return {}
        if isinstance(event, Exception):
            raise event
        return event

    def close(self) -> None:
        self._closed = True
        if self._response is not None:
            with suppress(OSError, ValueError, RuntimeError):  # it has ended already
                self._response.raw.shutdown()

    def _read(self, daemon: Daemon, request: Callable[[], "Response"]) -> None:
        try:
            with daemon.api(), request() as self._response:
                if not self._response.ok:
                    raise daemon.refusal(self._response.json()["message"])
                for line in filter(None, self._response.iter_lines()):
                    if self._closed:
                        break
                    self._events.put(json.loads(line))
            self._events.put(None)
        except Exception as error:
            self._events.put(error)
