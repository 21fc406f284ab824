"""Runs the guard until it is signalled: python -m nemoclaw.installer.guard."""

import argparse
import asyncio
import logging
import re
import resource
import signal
import sys
from pathlib import Path

from nemoclaw.errors import Refused
from nemoclaw.installer.guard.listening import bind, check_address, renewing_tls
from nemoclaw.installer.guard.proxy import Guard

_MACOS_OPEN_MAX = 10240


def main() -> int:
    options = _parser().parse_args()
    try:
        if bool(options.tls_certificate) != bool(options.tls_key):
            raise Refused("tls_invalid", "TLS needs both a certificate and a key.", "Give both, or neither.")
        tls = renewing_tls(options.tls_certificate, options.tls_key) if options.tls_key else None
        listener = bind(check_address(options.listen), options.port)
    except Refused as error:
        print(error.message, error.hint, file=sys.stderr)
        return error.exit_code

    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    logging.getLogger("aiohttp.server").addFilter(_without_the_request)
    _lift_open_files_limit()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # There is nothing to save.
    asyncio.run(Guard(options.upstream, options.key_file, options.upstream_key_file).serve(listener, tls))
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m nemoclaw.installer.guard", allow_abbrev=False)
    parser.add_argument("--listen", required=True, metavar="ADDRESS")
    parser.add_argument("--port", required=True, type=int)
    parser.add_argument("--upstream", required=True, type=origin, help="the engine: http://HOST:PORT")
    parser.add_argument("--key-file", required=True, type=Path, help="read again for every request")
    parser.add_argument("--upstream-key-file", type=Path)
    parser.add_argument("--tls-certificate", type=Path)
    parser.add_argument("--tls-key", type=Path)
    return parser


def origin(url: str) -> str:
    if not re.fullmatch(r"http://[^/?#@\s]+/?", url):
        raise ValueError(url)
    return url.removesuffix("/")


def _without_the_request(record: logging.LogRecord) -> bool:
    """aiohttp's exceptions quote the header line that they could not parse, which may hold the key."""
    if record.exc_info:
        record.msg, record.args = "A request failed: %s.", (type(record.exc_info[1]).__name__,)
        record.exc_info = None
    return True


def _lift_open_files_limit() -> None:
    """A stream takes two descriptors, and the usual soft limit is 1,024 on Linux and 256 on macOS."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = max(soft, _MACOS_OPEN_MAX) if hard == resource.RLIM_INFINITY else hard
    resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


if __name__ == "__main__":
    sys.exit(main())
