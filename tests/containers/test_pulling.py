"""A pull's stream of events, from a stand-in for the daemon's socket."""

import json
import socketserver
import tempfile
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

import pytest

from nemoclaw.errors import Failed, Interrupted
from nemoclaw.installer.containers.daemon import Daemon
from nemoclaw.installer.containers.registry import Source
from nemoclaw.installer.downloads.watch import Patience, Watch
from nemoclaw.installer.node import LocalNode

REF = f"registry.invalid/lab/engine@sha256:{'a' * 64}"
HALF = {"id": "1", "status": "Downloading", "progressDetail": {"current": 50, "total": 100}}
FETCHED = {"id": "1", "status": "Download complete", "progressDetail": {}}
# Events in turn; a number is a silence of that many seconds.
STUCK = [HALF, 0.1] * 1000


class Routes(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        status, body = 200, {"ApiVersion": "1.44"}
        if "/distribution/" in self.path:
            status, body = (
                403,
                {"message": 'denied: {"errors": [{"code": "DENIED", "message": "Access Denied"}]}'},
            )
        elif "/images/" in self.path and not self.server.has_image:
            status, body = 404, {"message": "No such image"}
        self.send_response(status)
        self.send_header("Content-Length", len(json.dumps(body)))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_POST(self):
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.send_header("Connection", "close")
        self.end_headers()
        with suppress(OSError):
            for event in self.server.pulls.pop(0):
                if isinstance(event, dict):
                    line = json.dumps(event).encode() + b"\r\n"
                    self.wfile.write(b"%x\r\n%s\r\n" % (len(line), line))
                else:
                    time.sleep(event)
            self.wfile.write(b"0\r\n\r\n")
            return
        self.server.hung_up.set()

    def log_message(self, *_):
        pass


@pytest.fixture
def docker(monkeypatch):
    with (
        tempfile.TemporaryDirectory() as folder,
        socketserver.ThreadingUnixStreamServer(f"{folder}/docker.sock", Routes) as server,
    ):
        for variable in ("HOME", "DOCKER_CONFIG"):
            monkeypatch.setenv(variable, folder)
        server.has_image, server.hung_up, server.daemon_threads = True, threading.Event(), True
        server.daemon = Daemon(LocalNode(), f"unix://{folder}/docker.sock")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def pull(docker, *pulls, cancel=None, pauses=()):
    docker.pulls, counts = list(pulls), []
    watch = Watch(counts.append, cancel or threading.Event(), patience=Patience(0.25, pauses))
    Source(docker.daemon, REF).pull(watch, lambda _: None)
    return counts


def test_quiet_unpacking_is_no_stall(docker):
    assert pull(docker, [HALF, FETCHED, 2]) == [50, 100]


def test_a_stalled_pull_is_hung_up_on_and_made_again(docker):
    assert pull(docker, STUCK, [HALF, FETCHED], pauses=(0,))[-1] == 100
    assert docker.hung_up.wait(30)


@pytest.mark.parametrize(
    ("events", "code"),
    [
        (STUCK, "pull_stalled"),
        ([HALF, {"errorDetail": {"message": "write /var/lib/docker: no space left on device"}}], "disk_full"),
        ([HALF, {"errorDetail": {"message": "unexpected EOF"}}], "registry_unreachable"),
        ([HALF, {"error": "toomanyrequests: slow down"}], "registry_rate_limited"),
        ([HALF, FETCHED], "docker_failed"),  # it ends well, but there is no image
    ],
)
def test_a_failure_under_http_200_is_a_failure(docker, events, code):
    docker.has_image = False
    with pytest.raises(Failed) as caught:
        pull(docker, events)
    assert caught.value.code == code


def test_cancelling_ends_the_pull(docker):
    cancel = threading.Event()
    cancel.set()
    with pytest.raises(Interrupted):
        pull(docker, STUCK, cancel=cancel)
    assert docker.hung_up.wait(30)


def test_a_missing_ngc_login_says_how_to_log_in(docker):
    with pytest.raises(Failed) as caught:
        Source(docker.daemon, REF.replace("registry.invalid", "nvcr.io")).check()
    assert (caught.value.code, "$oauthtoken" in caught.value.hint) == ("registry_login_needed", True)
