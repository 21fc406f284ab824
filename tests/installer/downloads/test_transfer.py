import base64
import hashlib
import random
import ssl
import subprocess
import threading

import pytest

from nemoclaw.errors import Failed, Interrupted, Refused
from nemoclaw.installer.downloads import transfer
from nemoclaw.installer.downloads.disk import partial_path, size_of
from nemoclaw.installer.downloads.transfer import Patience, RateLimit, fetch
from tests.installer.downloads.support import closed_port, python, unshare, watch
from tests.lab.namespace import wait_for
from tests.standins.hub import Fault, Hub

DATA = random.Random(1).randbytes(3_000_000)
SIZE, SHA256 = len(DATA), hashlib.sha256(DATA).hexdigest()
FETCH = f"""
import sys, threading, pathlib
from nemoclaw.errors import Failed
from nemoclaw.installer.downloads.transfer import Watch, fetch, remaining
target = pathlib.Path(sys.argv[2])
try:
    fetch(sys.argv[1], target, "{SHA256}", {SIZE}, Watch(lambda count: None, threading.Event()))
except Failed as error:
    print(error.code, remaining(target, {SIZE}))
"""


@pytest.fixture
def url(hub, tmp_path):
    (tmp_path / "file").write_bytes(DATA)
    return hub.add_file(tmp_path / "file")


@pytest.fixture
def target(tmp_path):
    return tmp_path / "downloads" / "copy"


@pytest.mark.parametrize("size", [SIZE, None])
@pytest.mark.parametrize(
    ("faults", "fetched_again"),
    [
        ([], 0),
        ([Fault(cut_after=250_000, forever=True)], 0),  # far more cuts than pauses
        ([Fault(stall_after=1_500_000)], 0),
        ([Fault(cut_after=1000), Fault(status=429, retry_after=0), Fault(cut_after=9), Fault(status=503)], 0),
        ([Fault(cut_after=1000), Fault(ignore_range=True)], 1000),
    ],
)
def test_arrives_whole_over_a_bad_link(hub, url, target, size, faults, fetched_again):
    hub.faults["file"], counts = list(faults), []
    fetch(url, target, SHA256, size, watch(counts.append))
    assert target.read_bytes() == DATA
    assert hub.served["file"] == SIZE + fetched_again
    assert counts[-1] == SIZE
    assert list(target.parent.iterdir()) == [target]


@pytest.mark.parametrize(
    ("fault", "code", "kept"),
    [
        (Fault(status=404), "download_failed", 1000),
        (Fault(status=500, forever=True), "download_failed", 1000),
        (Fault(status=429, retry_after=86400), "download_failed", 1000),
        (Fault(status=429, headers=(("RateLimit", '"resolvers";r=0;t=86400'),)), "download_failed", 1000),
        (Fault(ignore_range=True, cut_after=500, forever=True), "download_failed", 500),
        (Fault(stall_after=0, forever=True), "download_stalled", 1000),
        (Fault(corrupt=True), "download_corrupt", 0),
    ],
)
def test_gives_up_keeping_only_good_bytes(hub, url, target, fault, code, kept):
    hub.faults["file"] = [Fault(cut_after=1000), fault]
    with pytest.raises(Failed) as caught:
        fetch(url, target, SHA256, SIZE, watch())
    assert caught.value.code == code
    assert not target.exists()
    assert transfer.remaining(target, SIZE) == SIZE - kept


@pytest.mark.parametrize("size", [SIZE, None])
@pytest.mark.parametrize(
    ("name", "held", "served"),
    [
        ("whole", DATA, 0),
        ("whole", bytes(SIZE), SIZE),
        ("partial", DATA, 0),
        ("partial", DATA[:7], SIZE - 7),
        ("partial", b"junk", 2 * SIZE - 4),
        ("partial", DATA + b"more", SIZE),
    ],
    ids=["right", "wrong", "complete", "begun", "junk", "too long"],
)
def test_uses_what_is_on_disk_only_if_it_is_right(hub, url, target, size, name, held, served):
    target.parent.mkdir()
    (target if name == "whole" else partial_path(target)).write_bytes(held)
    fetch(url, target, SHA256, size, watch())
    assert target.read_bytes() == DATA
    assert hub.served["file"] == served


def test_a_login_page_does_not_cost_what_has_arrived(url, target, tmp_path):
    target.parent.mkdir()
    partial_path(target).write_bytes(DATA[:5])
    (tmp_path / "file").write_text("<html>Please log in</html>")
    with pytest.raises(Failed, match="offers 26 bytes"):
        fetch(url, target, SHA256, SIZE, watch())
    assert transfer.remaining(target, SIZE) == SIZE - 5
    transfer.discard(target)
    assert not list(target.parent.iterdir())


def test_resumes_after_a_kill(hub, url, target):
    hub.rate = 1_000_000
    with python(FETCH, url, target) as process:
        wait_for(lambda: size_of(partial_path(target)) > 200_000)
        process.kill()
    held, hub.rate = size_of(partial_path(target)), None
    fetch(url, target, SHA256, SIZE, watch())
    assert hub.requests[-1].headers["Range"] == f"bytes={held}-"
    assert target.read_bytes() == DATA


def test_two_processes_fetch_a_file_once(hub, url, target):
    hub.rate = 3_000_000
    with python(FETCH, url, target) as other:
        wait_for(lambda: hub.served["file"])
        fetch(url, target, SHA256, SIZE, watch())
        assert (other.stdout.read(), other.wait()) == ("", 0)
    assert target.read_bytes() == DATA
    assert hub.served["file"] == SIZE
    assert list(target.parent.iterdir()) == [target]


def test_a_full_disk_keeps_what_fitted(url, tmp_path):
    small = tmp_path / "small"
    small.mkdir()
    mount = [*unshare("-rm"), "sh", "-c", 'mount -t tmpfs -o size=1m none "$0" && exec "$@"', small]
    output, _ = python(FETCH, url, small / "copy", prefix=mount).communicate()
    assert output.split() == ["disk_full", str(SIZE - 2**20)]


@pytest.mark.timeout(20)
@pytest.mark.parametrize(
    "fault", [Fault(silent=True), Fault(stall_after=9), Fault(status=429, retry_after=200)]
)
def test_cancelling_ends_any_wait(hub, url, target, fault):
    hub.faults["file"] = [fault]
    patient = watch(patience=Patience(silence=200))
    threading.Timer(0.3, patient.cancel.set).start()
    with pytest.raises(Interrupted):
        fetch(url, target, SHA256, SIZE, patient)


def test_the_rate_limit_is_charged_for_every_byte_in_small_steps(url, target):
    class Recorded(RateLimit):
        def delay(self, count):
            charges.append(count)
            return 0

    charges = []
    fetch(url, target, SHA256, SIZE, watch(limit=Recorded(100_000)))
    assert sum(charges) == SIZE
    assert max(charges) <= 10_001


def test_a_rate_limit_adds_up_its_users():
    limit = RateLimit(10)
    assert [limit.delay(1000) for _ in range(3)] == pytest.approx([100, 200, 300], abs=5)


def test_the_proxy_is_used_unless_the_host_is_exempt(hub, url, monkeypatch):
    with closed_port() as dead:
        monkeypatch.setenv("HTTP_PROXY", hub.url.replace("http://", "me:p%40ss@"))
        assert transfer.remote_size(f"{dead}/file") == SIZE
        assert hub.requests[-1].headers["proxy-authorization"].endswith(base64.b64encode(b"me:p@ss").decode())
        monkeypatch.setenv("HTTP_PROXY", dead)
        with pytest.raises(Refused, match="through the proxy"):
            transfer.remote_size(url)
        monkeypatch.setenv("NO_PROXY", "localhost, 127.0.0.1")
        assert transfer.remote_size(url) == SIZE


@pytest.mark.parametrize("proxy", ["http://me:canary@127.0.0.1:port", "socks5://me:canary@127.0.0.1:1"])
def test_an_unusable_proxy_is_named_without_its_password(url, monkeypatch, proxy):
    monkeypatch.setenv("HTTP_PROXY", proxy)
    with pytest.raises(Refused, match="proxy setting") as caught:
        transfer.remote_size(url)
    assert "canary" not in caught.value.message


@pytest.mark.usefixtures("url")
@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
def test_a_certificate_counts_only_once_it_is_trusted(tmp_path, target, monkeypatch, variable):
    request = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test -addext"
    subprocess.run(
        [*request.split(), "subjectAltName=IP:127.0.0.1"], cwd=tmp_path, capture_output=True, check=True
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    with Hub(tls=tls) as secure:
        url = secure.add_file(tmp_path / "file")
        with pytest.raises(Refused, match="certificate"):
            transfer.remote_size(url)
        monkeypatch.setenv(variable, str(tmp_path / "cert"))
        fetch(url, target, SHA256, SIZE, watch())
    assert target.read_bytes() == DATA


def test_small_requests(hub, url, tmp_path):
    assert transfer.remote_size(url) == SIZE
    wait_for(lambda: hub.served["file"])  # the hub counts a body after it has sent the headers
    assert hub.served["file"] == 1
    assert transfer.get_small(url, {"Accept": "x/y"}) == (200, DATA)
    assert hub.requests[-1].headers["Accept"] == "x/y"
    assert transfer.get_small(f"{url}-missing", {})[0] == 404
    with pytest.raises(Refused, match="HTTP 404"):
        transfer.remote_size(f"{url}-missing")
    (tmp_path / "file").write_bytes(bytes(20 << 20))
    with pytest.raises(Refused, match="does not end"):
        transfer.get_small(url, {})


def test_no_answer_is_asked_to_carry_more_than_the_hubs_storage_sends(hub, url, target):
    hub.faults["file"] = [Fault(status=404)]
    with pytest.raises(Failed):
        fetch(url, target, SHA256, 60 * 10**9, watch())
    first, last = map(int, hub.requests[-1].headers["Range"].removeprefix("bytes=").split("-"))
    assert first == 0 < last < 50 * 10**9
