"""Reads an image's registry without Docker, whose classic store keeps neither manifests nor packed layers."""

import base64
import ipaddress
import json
import re
from contextlib import suppress
from functools import cached_property
from urllib.parse import urlencode, urlsplit

from nemoclaw.errors import Refused
from nemoclaw.installer.downloads import client, manifests
from nemoclaw.installer.downloads.client import LinkError
from nemoclaw.installer.downloads.transfer import Source, get_small, unreachable

_REFUSALS = {
    401: ("registry_login_needed", "Run `docker login {}`; a saved key may have expired."),
    403: ("registry_forbidden", "Accept the image's terms on {}, or log in with a key that may read it."),
    404: ("image_not_found", "Upgrade nemoclaw, or choose another preset."),
    429: ("registry_rate_limited", "Wait a while, or run `docker login {}` for a higher limit."),
}


class Repository:
    def __init__(self, name: str) -> None:
        from docker.auth import resolve_repository_name

        self.name = name
        self.registry, self.path = resolve_repository_name(name)

    def manifest(self, sha256: str) -> bytes:
        accept = {"Accept": ", ".join(manifests.MEDIA_TYPES)}
        status, document = get_small(self._url("manifests", sha256), self._credentials() | accept)
        if status != 200:
            raise self._refusal(status)
        return document

    def blob(self, sha256: str) -> Source:
        return Source(f"the layer {sha256[:12]}", self._url("blobs", sha256), self._credentials())

    def _url(self, kind: str, sha256: str) -> str:
        return f"{self._greeting[0]}{self.path}/{kind}/sha256:{sha256}"

    @cached_property
    def _greeting(self) -> tuple[str, str]:
        """Its address, and how it wants to be logged in to."""
        host = "registry-1.docker.io" if self.registry == "docker.io" else self.registry
        # Every byte is checked by its hash, so a registry on a private network may do without TLS.
        for url in (f"{scheme}://{host}/v2/" for scheme in ("https", "http")[: 1 + _private(host)]):
            try:
                return url, client.first_byte(url, {}).headers.get("www-authenticate", "")
            except LinkError as error:
                failure = unreachable(url, error)
        raise failure

    def _credentials(self) -> dict[str, str]:
        url, challenge = self._greeting
        if not challenge.lower().startswith("bearer"):
            return self._login(url) if challenge else {}
        fields = dict(re.findall(r'(\w+)="([^"]*)"', challenge))
        realm = fields.get("realm", "")
        query = urlencode({"service": fields.get("service", ""), "scope": f"repository:{self.path}:pull"})
        login = self._login(url) and self._login(realm)
        status, answer = get_small(f"{realm}{'&' if '?' in realm else '?'}{query}", login)
        with suppress(ValueError, LookupError, AttributeError):
            granted = json.loads(answer)
            return {"Authorization": f"Bearer {granted.get('token') or granted['access_token']}"}
        raise self._refusal(status)

    def _login(self, url: str) -> dict[str, str]:
        """The user's Docker login, which never travels in clear."""
        from docker.auth import load_config
        from docker.errors import DockerException

        if url.startswith("https:"):
            with suppress(DockerException, OSError, ValueError, KeyError):
                saved = load_config().resolve_authconfig(self.registry) or {}
                login = {name.lower(): value for name, value in saved.items()}
                pair = base64.b64encode(f"{login['username']}:{login['password']}".encode())
                return {"Authorization": f"Basic {pair.decode()}"}
        return {}

    def _refusal(self, status: int) -> Refused:
        code, hint = _REFUSALS.get(status, ("registry_refused", "Try again later."))
        return Refused(
            code, f"For {self.name}, {self.registry} answered HTTP {status}.", hint.format(self.registry)
        )


def _private(host: str) -> bool:
    name = urlsplit(f"//{host}").hostname or ""
    with suppress(ValueError):
        return ipaddress.ip_address(name).is_private
    return name == "localhost"
