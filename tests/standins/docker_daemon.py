"""A stand-in Docker daemon that answers the two questions of a probe, and the small server under it."""

import json
import socketserver
import tempfile
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler

HANG = object()  # as a route's answer: accept the request and say nothing


@dataclass(frozen=True)
class Docker:
    kind: str = "docker"  # or docker-desktop, colima, podman
    version: str = "29.1.3"
    memory: int = 64 * 2**30
    info: dict = field(default_factory=dict)  # added to, or replacing, the keys of /info

    def routes(self):
        info = {
            "ServerVersion": self.version,
            "Name": "colima" if self.kind == "colima" else "box",
            "OperatingSystem": "Docker Desktop" if self.kind == "docker-desktop" else "Ubuntu 24.04.3 LTS",
            "NCPU": 16,
            "MemTotal": self.memory,
            "CgroupVersion": "2",
            "Driver": "overlayfs",
            "DriverStatus": [["driver-type", "io.containerd.snapshotter.v1"]],
            "DockerRootDir": "/var/lib/docker",
            "Runtimes": {"runc": {}},
            "CDISpecDirs": ["/etc/cdi", "/var/run/cdi"],
            "SecurityOptions": ["name=seccomp,profile=builtin"],
        }
        engine = "Podman Engine" if self.kind == "podman" else "Engine"
        version = {"Version": self.version, "ApiVersion": "1.52", "Components": [{"Name": engine}]}
        return {"/info": info | self.info, "/version": version}


@contextmanager
def docker_daemon(routes):
    """Yields the path of its socket, in a folder of its own because such paths must be short."""
    with tempfile.TemporaryDirectory() as folder, serve(f"{folder}/docker.sock", routes) as path:
        yield path


@contextmanager
def serve(address, routes):
    """Answers GETs on a Unix path or a (host, port) with JSON or raw bytes; yields the address."""
    closing = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            answer = routes.get(self.path)
            if answer is HANG:
                closing.wait()
                return
            self.send_response(404 if answer is None else 200)
            self.end_headers()
            self.wfile.write(answer if isinstance(answer, bytes) else json.dumps(answer).encode())

        def log_message(self, *_):
            pass

    kind = socketserver.UnixStreamServer if isinstance(address, str) else socketserver.TCPServer
    with kind(address, Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.005,))
        thread.start()
        try:
            yield server.server_address
        finally:
            closing.set()
            server.shutdown()
            thread.join()
