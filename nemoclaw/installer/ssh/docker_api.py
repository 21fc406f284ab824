"""A Docker client whose connections are streams to a socket on a peer."""

from collections.abc import Callable
from typing import Any

from docker import APIClient
from docker.transport.unixconn import UnixHTTPAdapter
from requests import ConnectionError as RequestFailed
from requests import Response
from urllib3 import HTTPConnectionPool
from urllib3.connection import HTTPConnection

from nemoclaw.installer.ssh.link import Link


def client_for(link: Callable[[], Link], endpoint: str) -> APIClient:
    class Connection(HTTPConnection):
        def connect(self) -> None:
            self.sock = link().open({"socket": endpoint.removeprefix("unix://")})
            self.sock.settimeout(self.timeout if isinstance(self.timeout, int | float) else None)

    pool = HTTPConnectionPool("localhost", maxsize=10)
    pool.ConnectionCls = Connection

    class Adapter(UnixHTTPAdapter):
        def get_connection(self, *_: Any, **__: Any) -> Any:
            return pool

        def send(self, *arguments: Any, **options: Any) -> Response:
            used = link()
            try:
                return super().send(*arguments, **options)
            except RequestFailed as error:
                raise used.lost or error from None

    def client(version: str) -> APIClient:
        made = APIClient(endpoint, version=version)
        made.mount("http+docker://", Adapter(endpoint))
        return made

    # Left to find the version itself, the constructor would ask this machine's socket.
    return client(client("1.44").version(api_version=False)["ApiVersion"])
