"""A stand-in Hugging Face hub and plain file server, with the faults of real ones.

    with Hub() as hub:
        hub.add_repo("acme/tiny", revision, folder)   # for HF_ENDPOINT=hub.url
        url = hub.add_file(archive)
        hub.faults["model.safetensors"] = [Fault(cut_after=1000), Fault(status=429)]

As a program it prints its URL and serves until it is stopped; `GET /_served` gives the byte counts.
"""

import argparse
import hashlib
import json
import sys
import threading
import time
from collections import Counter
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, quote, unquote, urlsplit

LFS_FROM = 100_000


@dataclass(frozen=True)
class Fault:
    """What goes wrong with one GET of a file. Counts are bytes of that answer."""

    status: int | None = None
    retry_after: int | None = None
    headers: tuple = ()  # pairs, sent with `status`
    cut_after: int | None = None
    stall_after: int | None = None
    corrupt: bool = False
    ignore_range: bool = False
    silent: bool = False
    forever: bool = False  # also with every later GET


@dataclass(frozen=True)
class Request:
    port: int
    method: str
    target: str
    headers: dict


def describe(folder, path):
    """A file's row in the tree API."""
    size = path.stat().st_size
    large = size >= LFS_FROM
    hasher = hashlib.sha256() if large else hashlib.sha1(b"blob %d\0" % size)
    with path.open("rb") as file:
        while data := file.read(1 << 20):
            hasher.update(data)
    digest = hasher.hexdigest()
    row = {"type": "file", "path": path.relative_to(folder).as_posix(), "size": size, "oid": digest}
    if large:
        row["oid"] = hashlib.sha1(digest.encode()).hexdigest()
        row["lfs"] = {"oid": digest, "size": size, "pointerSize": 134}
    return row


class Hub:
    def __init__(self, address="127.0.0.1", port=0, *, redirect=False, rate=None, token=None, tls=None):
        self.redirect = redirect  # large files come from a second server, as from the real hub's storage
        self.rate = rate  # bytes a second, over all connections
        self.token = token  # gates every repository: 401 without a token, 403 with another
        self.page_size = 1000
        self.faults = {}  # a file's path in its repository, a plain file's name, or "tree" -> [Fault]
        self.served = Counter()  # body bytes, under the same names
        self.requests = []
        self.repos = {}
        self.plain = {}
        self.closing = threading.Event()
        self._lock = threading.Lock()
        self._busy_until = 0.0
        self._servers = [Server((address, number), self, tls) for number in (port, 0)]
        scheme = "https" if tls else "http"
        self.url, self.storage_url = (f"{scheme}://{address}:{s.server_port}" for s in self._servers)

    def __enter__(self):
        for server in self._servers:
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        for server in self._servers:
            server.shutdown()
            server.server_close()

    def add_repo(self, repo, revision, folder):
        """Serves a folder, and returns its rows in the tree API."""
        folder = Path(folder)
        rows = [describe(folder, path) for path in sorted(folder.rglob("*")) if path.is_file()]
        self.repos[repo, revision] = folder, rows
        return rows

    def add_file(self, path):
        """Serves one file by its name, under any folder, and returns a URL for it."""
        self.plain[Path(path).name] = Path(path)
        return f"{self.url}/files/{quote(Path(path).name)}"

    def next_fault(self, name):
        with self._lock:
            if not (faults := self.faults.get(name)):
                return Fault()
            return faults[0] if faults[0].forever else faults.pop(0)

    def account(self, name, count):
        """Counts bytes that are about to be sent, and waits for their turn on the link."""
        with self._lock:
            self.served[name] += count
            now = time.monotonic()
            self._busy_until = max(self._busy_until, now - 0.05) + (count / self.rate if self.rate else 0)
            delay = self._busy_until - now
        self.closing.wait(delay)


class Server(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, address, hub, tls):
        super().__init__(address, Handler)
        self.hub = hub
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)

    def handle_error(self, request, client_address):
        if not isinstance(sys.exc_info()[1], OSError):  # clients may leave at any time
            super().handle_error(request, client_address)


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        hub = self.hub = self.server.hub
        hub.requests.append(Request(self.server.server_port, self.command, self.path, dict(self.headers)))
        url = urlsplit(self.path)
        path = unquote(url.path)
        if path == "/_served":
            return self.answer(200, hub.served)
        for (repo, revision), (folder, rows) in hub.repos.items():
            if path == f"/api/models/{repo}/tree/{revision}":
                return self.tree(rows, url.path, int(parse_qs(url.query).get("cursor", ["0"])[0]))
            history = [
                {"id": it} for name, it in reversed(hub.repos) if name == repo
            ]  # main is the last added
            if path == f"/api/models/{repo}/commits/main":
                return self.answer(200, history)
            if path == f"/api/models/{repo}/revision/main":
                return self.answer(200, {"id": repo, "sha": history[0]["id"]})
            if path in (f"/api/models/{repo}", f"/api/models/{repo}/revision/{revision}"):
                siblings = [{"rfilename": row["path"]} for row in rows]
                return self.answer(200, {"id": repo, "sha": revision, "siblings": siblings})
            for row in rows:
                if path == f"/{repo}/resolve/{revision}/{row['path']}":
                    return self.resolve(folder, row, revision, url.path)
                if path == f"/storage/{repo}/resolve/{revision}/{row['path']}":
                    return self.send_file(row["path"], folder / row["path"], {})
        if (name := path.rpartition("/")[2]) in hub.plain:
            return self.send_file(name, hub.plain[name], {})
        return self.answer(404, {"error": "Not found"}, {"X-Error-Code": "EntryNotFound"})

    def do_HEAD(self):
        self.do_GET()

    def tree(self, rows, path, start):
        if self.turned_away(self.hub.next_fault("tree")):
            return
        end = start + self.hub.page_size
        link = {"Link": f'<{self.hub.url}{path}?cursor={end}>; rel="next"'} if end < len(rows) else {}
        self.answer(200, rows[start:end], link)

    def resolve(self, folder, row, revision, path):
        hub, offered = self.hub, self.headers["Authorization"]
        if hub.token and offered != f"Bearer {hub.token}":
            return self.answer(403 if offered else 401, {"error": "Gated"}, {"X-Error-Code": "GatedRepo"})
        etag = row.get("lfs", row)["oid"]
        headers = {"X-Repo-Commit": revision, "ETag": f'"{etag}"'}
        if hub.redirect and "lfs" in row:
            headers |= {"X-Linked-Etag": f'"{etag}"', "X-Linked-Size": row["size"]}
            return self.answer(302, {}, headers | {"Location": f"{hub.storage_url}/storage{path}?sig=signed"})
        return self.send_file(row["path"], folder / row["path"], headers)

    def turned_away(self, fault):
        if fault.silent:
            self.hub.closing.wait()
        elif fault.status:
            headers = {} if fault.retry_after is None else {"Retry-After": fault.retry_after}
            self.answer(fault.status, {"error": "Not now"}, headers | dict(fault.headers))
        return fault.silent or fault.status

    def send_file(self, name, path, headers):
        fault = self.hub.next_fault(name) if self.command == "GET" else Fault()
        if self.turned_away(fault):
            return
        size = path.stat().st_size
        status, start, end = 200, 0, size
        if self.headers["Range"] and not fault.ignore_range:
            first, _, last = self.headers["Range"].removeprefix("bytes=").partition("-")
            status, start, end = 206, int(first), min(size, int(last) + 1) if last else size
            if start >= size:
                self.answer(416, {}, {"Content-Range": f"bytes */{size}"})
                return
            headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"
        self.start(status, {**headers, "Content-Length": end - start, "Accept-Ranges": "bytes"})
        if self.command == "HEAD":
            return
        stop = min([end, *(start + n for n in (fault.cut_after, fault.stall_after) if n is not None)])
        step = min(1 << 20, int(self.hub.rate / 50) + 1) if self.hub.rate else 1 << 20
        with path.open("rb") as file:
            for offset in range(start, stop, step):
                count = min(step, stop - offset)
                self.hub.account(name, count)
                if fault.corrupt and offset == start:
                    file.seek(offset)
                    data = file.read(count)
                    self.wfile.write(bytes([data[0] ^ 1]) + data[1:])
                else:
                    file.seek(offset)
                    self.connection.sendfile(file, offset, count)
        if fault.stall_after is not None:
            self.hub.closing.wait()

    def answer(self, status, document, headers=()):
        body = json.dumps(document).encode()
        self.start(status, {**dict(headers), "Content-Type": "application/json", "Content-Length": len(body)})
        if self.command == "GET":
            self.wfile.write(body)

    def start(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--address", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--repo", action="append", default=[], metavar="OWNER/NAME@REVISION=FOLDER")
    parser.add_argument("--file", action="append", default=[], metavar="PATH")
    parser.add_argument("--fault", action="append", default=[], metavar='NAME={"cut_after": 1000}')
    parser.add_argument("--rate", type=float, help="bytes a second")
    parser.add_argument("--token")
    parser.add_argument("--redirect", action="store_true")
    options = parser.parse_args()
    hub = Hub(
        options.address, options.port, redirect=options.redirect, rate=options.rate, token=options.token
    )
    for repo in options.repo:
        name, _, folder = repo.partition("=")
        hub.add_repo(*name.split("@"), folder)
    for path in options.file:
        hub.add_file(path)
    for fault in options.fault:
        name, _, fields = fault.partition("=")
        hub.faults.setdefault(name, []).append(Fault(**json.loads(fields)))
    with hub:
        print(hub.url, flush=True)
        hub.closing.wait()


if __name__ == "__main__":
    main()
