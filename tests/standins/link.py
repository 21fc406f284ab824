"""A loopback link in front of a real server, which counts and slows what comes back."""

import socket
import threading
import time
from contextlib import suppress


class Link:
    def __init__(self, port):
        self.rate = None  # bytes a second
        self.carried = 0
        self._upstream = ("127.0.0.1", port)
        self._lock = threading.Lock()
        self._server = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._server.getsockname()[1]}"

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        with suppress(OSError):
            self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=(self._server.accept()[0],), daemon=True).start()

    def _serve(self, client):
        with client, suppress(OSError), socket.create_connection(self._upstream) as server:
            threading.Thread(target=_forward, args=(client, server), daemon=True).start()
            while data := server.recv(1 << 18):
                with self._lock:
                    self.carried += len(data)
                    time.sleep(len(data) / self.rate if self.rate else 0)
                client.sendall(data)


def _forward(client, server):
    with suppress(OSError):
        while data := client.recv(1 << 18):
            server.sendall(data)
        server.shutdown(socket.SHUT_RDWR)
