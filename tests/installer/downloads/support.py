"""What the downloader's tests share."""

import socket
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest

from nemoclaw.installer.downloads.transfer import Patience, Watch

BRIEF = Patience(silence=1, pauses=(0.01, 0.01))


def watch(progress=lambda count: None, limit=None, patience=BRIEF):
    return Watch(progress, threading.Event(), limit, patience)


@contextmanager
def closed_port():
    """The URL of a port that is ours, but where nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def python(code, *arguments, prefix=()):
    command = [*prefix, sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def unshare(*options):
    """A command prefix that enters namespaces of the test's own."""
    if sys.platform != "linux" or subprocess.run(["unshare", *options, "true"], check=False).returncode:
        pytest.skip("needs Linux user namespaces")
    return ["unshare", *options]
