"""A guard that cannot serve says why, at once."""

import socket
import subprocess
import sys

import pytest

from nemoclaw.errors import Refused
from nemoclaw.installer.guard import check_address, check_tls
from tests.installer.guard.support import COMMAND, self_signed


@pytest.fixture(scope="module")
def pems(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pems")
    curve = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256")
    self_signed(folder, "a")
    self_signed(folder, "b")
    self_signed(folder, "curve", "-nodes", *curve)
    self_signed(folder, "locked", "-passout", "pass:secret", *curve)
    return folder


@pytest.mark.parametrize(
    ("certificate", "key", "cause"),
    [
        ("absent.crt", "a.key", "Cannot read the TLS certificate"),
        ("a.crt", ".", "Cannot read the TLS key"),
        ("a.crt", "b.key", "does not belong"),
        ("a.crt", "curve.key", "does not belong"),
        ("a.key", "a.crt", "not a usable certificate and key"),
        ("locked.crt", "locked.key", "needs a passphrase"),
    ],
)
def test_an_unusable_certificate_is_refused_with_its_cause(pems, certificate, key, cause):
    with pytest.raises(Refused, match=cause):
        check_tls(pems / certificate, pems / key)


@pytest.mark.parametrize(
    ("typed", "meant"), [(" 0.0.0.0 ", "0.0.0.0"), ("[::1]", "::1"), ("FD00::A", "fd00::a")]
)
def test_an_address_is_read_as_people_type_it(typed, meant):
    assert str(check_address(typed)) == meant


@pytest.mark.parametrize("typed", ["", "0", "127.0.0.1:8000", "10.0.0.256", "spark"])
def test_only_an_ip_address_is_an_address(typed):
    with pytest.raises(Refused, match="not an IP address"):
        check_address(typed)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "Address already in use"),
        (["--listen", ""], "not an IP address"),
        (["--listen", "192.0.2.1"], "an address of this machine"),
        (["--port", "70000"], "not a port"),
        (["--tls-certificate", "a.crt"], "both a certificate and a key"),
        (["--tls-certificate", "a.crt", "--tls-key", "b.key"], "does not belong"),
    ],
)
def test_the_process_ends_with_one_line(pems, options, cause):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        command = [*COMMAND, "--listen", "127.0.0.1", "--port", port, "--key-file", "key"]
        command += ["--upstream", f"http://127.0.0.1:{port}", *options]
        ended = subprocess.run(command, cwd=pems, capture_output=True, text=True, timeout=60)
    (line,) = ended.stderr.splitlines()
    assert ended.returncode == 2
    assert cause in line


def test_preflight_does_not_pay_for_aiohttp():
    script = "import sys, nemoclaw.installer.guard; sys.exit('aiohttp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
