"""Starts real guard processes on loopback, and makes the files that they read."""

import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from types import SimpleNamespace

KEY = "the-clients-key-0123456789"
COMMAND = [sys.executable, "-m", "nemoclaw.installer.guard"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as unused:
        return unused.getsockname()[1]


@contextmanager
def running_guard(folder, upstream, *options, prefix=(), env=None):
    guard = SimpleNamespace(port=free_port(), key_file=folder / "key", log=folder / "guard.log")
    guard.key_file.write_text(KEY + "\n")
    command = [*prefix, *COMMAND, "--listen", "127.0.0.1", "--port", str(guard.port)]
    command += ["--upstream", upstream, "--key-file", guard.key_file, *options]
    with guard.log.open("w") as log, subprocess.Popen(command, stdout=log, stderr=log, env=env) as process:
        try:
            while "Listening" not in guard.log.read_text():
                assert process.poll() is None, guard.log.read_text()
                time.sleep(0.02)
            yield guard
        finally:
            process.terminate()


def self_signed(folder, name, *options):
    certificate, key = folder / f"{name}.crt", folder / f"{name}.key"
    command = ["openssl", "req", "-x509", "-subj", "/CN=guard", "-addext", "subjectAltName=IP:127.0.0.1"]
    command += options or ("-nodes", "-newkey", "rsa:2048")
    subprocess.run([*command, "-out", certificate, "-keyout", key], check=True, capture_output=True)
    return certificate, key
