"""Hands an imported tag to a daemon, which takes a manifest unchanged only from a registry."""

import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from nemoclaw.installer import stock
from nemoclaw.installer.adapters.ollama.registry import Offer
from nemoclaw.installer.downloads import manifests


def find(digests: Iterable[str]) -> Offer | None:
    """An import takes the manifests last, so one that is there has all its layers."""
    root = next(filter(stock.find, digests), None)
    if root is None:
        return None
    found = list(manifests.walk(root, lambda it: path.read_bytes() if (path := stock.find(it)) else b""))
    layers = {blob.digest: blob.size for _, _, manifest in found for blob in manifest.blobs}
    return Offer(tuple(sha256 for sha256, _, _ in found), layers)


@contextmanager
def served(model: Offer) -> Iterator[str]:
    """The address of a loopback registry that has this one model under every name."""
    parts = {f"sha256:{it}": it for it in model.digests} | {
        it: it.removeprefix("sha256:") for it in model.layers
    }
    files = {name: stock.find(sha256) for name, sha256 in (parts | {"latest": model.digests[0]}).items()}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if not (path := files.get(self.path.rpartition("/")[2])):
                self.send_error(404)
                return
            size = path.stat().st_size
            asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
            first, last = map(int, asked.groups()) if asked else (0, size - 1)
            self.send_response(206 if asked else 200)
            self.send_header("Content-Length", str(last + 1 - first))
            self.send_header("Content-Range", f"bytes {first}-{last}/{size}")
            self.send_header("Location", self.path)  # Ollama expects every blob to be redirected
            self.end_headers()
            if self.command == "GET" and last >= first:
                with path.open("rb") as file, suppress(ConnectionError):
                    self.connection.sendfile(file, first, last + 1 - first)

        do_HEAD = do_GET  # noqa: N815

        def log_message(self, *_: object) -> None:
            return

    class Server(ThreadingHTTPServer):
        request_queue_size = 128  # Ollama asks for sixteen parts at once

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
