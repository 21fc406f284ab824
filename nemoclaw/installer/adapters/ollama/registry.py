"""Asks a model registry what a tag points to today, since Ollama cannot pull by digest."""

import hashlib
import re

import msgspec

from nemoclaw.errors import Refused
from nemoclaw.installer.downloads import client, manifests
from nemoclaw.installer.downloads.transfer import get_small

_ACCEPT = {"Accept": "application/vnd.docker.distribution.manifest.v2+json"}


class Offer(msgspec.Struct, frozen=True):
    digests: tuple[str, ...]
    layers: dict[str, int]


def on_loopback(tag: str) -> bool:
    """Only there is plain HTTP safe."""
    return re.match(r"(127(\.\d+){3}|localhost)(:\d+)?/[^/]+/", tag) is not None


def url(tag: str, below: str) -> str:
    parts = tag.rpartition(":")[0].split("/")
    host, namespace, model = ["registry.ollama.ai", "library"][: 3 - len(parts)] + parts
    return f"{'http' if on_loopback(tag) else 'https'}://{host}/v2/{namespace}/{model}/{below}"


def manifest(tag: str, digest: str | None = None) -> bytes:
    address = url(tag, f"manifests/{digest or tag.rpartition(':')[2]}")
    status, body = get_small(address, _ACCEPT)
    host, found = client.host(address), manifests.parse(body)
    if status == 404:
        raise Refused("model_not_found", f"{host} has no model {tag}.", "Check the name and its tag.")
    if status != 200 or not (found.layers or found.manifests):
        raise Refused(
            "registry_refused",
            f"{host} answered HTTP {status}, with no manifest for {tag}.",
            "Check the name, or try again later.",
        )
    return body


def offer(tag: str) -> Offer:
    body = manifest(tag)
    found = manifests.parse(body)  # from 0.40 it may list one for each runner, of which the daemon picks one
    layers = {blob.digest: blob.size for blob in found.blobs if blob.size}
    return Offer((hashlib.sha256(body).hexdigest(), *(it.sha256 for it in found.manifests)), layers)
