"""Asks a model registry what a tag points to today, since Ollama cannot pull by digest."""

import hashlib
import re

import msgspec

from nemoclaw.errors import Refused
from nemoclaw.installer.downloads.transfer import get_small

_ACCEPT = {"Accept": "application/vnd.docker.distribution.manifest.v2+json"}


class _Part(msgspec.Struct):
    digest: str = ""
    size: int = 0


class _Manifest(msgspec.Struct):
    config: _Part = msgspec.field(default_factory=_Part)
    layers: list[_Part] = []
    manifests: list[_Part] = []  # from 0.40: one for each runner, of which the daemon picks one


class Offer(msgspec.Struct, frozen=True):
    digests: tuple[str, ...]
    layers: dict[str, int]


def on_loopback(tag: str) -> bool:
    """Only there is plain HTTP safe."""
    return re.match(r"(127(\.\d+){3}|localhost)(:\d+)?/[^/]+/", tag) is not None


def offer(tag: str) -> Offer:
    path, _, label = tag.rpartition(":")
    parts = path.split("/")
    host, namespace, model = ["registry.ollama.ai", "library"][: 3 - len(parts)] + parts
    scheme = "http" if on_loopback(tag) else "https"
    status, body = get_small(f"{scheme}://{host}/v2/{namespace}/{model}/manifests/{label}", _ACCEPT)
    if status == 404:
        raise Refused("model_not_found", f"{host} has no model {tag}.", "Check the name and its tag.")
    try:
        manifest = msgspec.json.decode(body, type=_Manifest)
    except msgspec.DecodeError:
        manifest = _Manifest()
    if status != 200 or not (manifest.layers or manifest.manifests):
        raise Refused(
            "registry_refused",
            f"{host} answered HTTP {status}, with no manifest for {tag}.",
            "Check the name, or try again later.",
        )
    variants = (part.digest.removeprefix("sha256:") for part in manifest.manifests)
    layers = {part.digest: part.size for part in (*manifest.layers, manifest.config) if part.size}
    return Offer((hashlib.sha256(body).hexdigest(), *variants), layers)
