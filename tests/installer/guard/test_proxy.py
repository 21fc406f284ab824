"""A real guard process between a plain HTTP client and an engine that the test plays by hand."""

import gzip
import http.client
import json
import os
import select
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress

import pytest

from nemoclaw.installer.guard.proxy import BODY_LIMIT, ROUTES
from tests.installer.guard.support import KEY, free_port, running_guard, self_signed

BEARER = {"Authorization": f"Bearer {KEY}"}
CHAT = "/v1/chat/completions"
CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
EMPTY = b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"

OFF_THE_LIST = [
    ("POST", "/invocations"),
    ("POST", "/tokenize"),
    ("GET", "/metrics"),
    ("GET", "/"),
    ("POST", "/api/pull"),
    ("POST", "/api/create"),
    ("DELETE", "/api/delete"),
    ("POST", "/v1/load_lora_adapter"),
    ("GET", CHAT),
    ("OPTIONS", CHAT),
    ("DELETE", "/v1/models"),
    ("GET", "/v1/models/"),
    ("GET", "//v1/models"),
    ("GET", "/V1/models"),
    ("GET", "/v1/%6dodels"),
    ("GET", "/v1/models;x"),
    ("GET", "/v1/models#x"),
    ("GET", "/v1/./models"),
    ("GET", "/metrics?/v1/models"),
    ("GET", "http://127.0.0.1/v1/models"),
    ("POST", "/v1/messages/../../api/pull"),
    ("POST", "/v1/messages/%2e%2e%2f%2e%2e%2fapi/pull"),
    ("POST", "/api/pull/../chat"),
]


class Engine:
    def __init__(self, listener):
        self.listener = listener
        self.port = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"

    @property
    def was_called(self):
        return bool(select.select([self.listener], [], [], 0)[0])

    @contextmanager
    def call(self):
        """The next request's line, headers and unread body, and a stream to answer on."""
        with self.listener.accept()[0] as connection, connection.makefile("rwb") as stream:
            connection.settimeout(20)
            line = stream.readline().decode().removesuffix(" HTTP/1.1\r\n")
            yield line, http.client.parse_headers(stream), stream

    def answer(self, reply=EMPTY):
        with self.call() as (line, headers, stream):
            body = stream.read(int(headers.get("Content-Length", 0)))
            stream.write(reply)
            return line, headers, body


@pytest.fixture(scope="module")
def engine():
    with socket.create_server(("127.0.0.1", 0), backlog=512) as listener:
        listener.settimeout(20)
        yield Engine(listener)


@pytest.fixture(scope="module")
def guard(engine, tmp_path_factory):
    proxies = {"http_proxy": f"http://127.0.0.1:{free_port()}", "no_proxy": "", "NO_PROXY": ""}
    with running_guard(tmp_path_factory.mktemp("guard"), engine.url, env=os.environ | proxies) as guard:
        yield guard
    assert KEY not in guard.log.read_text()
    assert "Traceback" not in guard.log.read_text()


def send(guard, method="POST", path=CHAT, headers=BEARER, body=None):
    connection = http.client.HTTPConnection("127.0.0.1", guard.port, timeout=20)
    connection.request(method, path, body, headers)
    return closing(connection)


def refusal(guard, *request, **options):
    with send(guard, *request, **options) as client:
        return error_of(client)


def error_of(client):
    response = client.getresponse()
    return response.status, json.load(response)["error"]["code"]


def passes(guard, engine, *request, **options):
    with send(guard, *request, **options) as client:
        seen = engine.answer()
        assert client.getresponse().status == 200
    return seen


@pytest.mark.parametrize(("method", "path"), sorted(ROUTES))
def test_a_listed_route_passes_with_the_key(guard, engine, method, path):
    assert passes(guard, engine, method, f"{path}?beta=true")[0] == f"{method} {path}"


@pytest.mark.parametrize(("method", "path"), OFF_THE_LIST)
def test_no_other_route_passes(guard, engine, method, path):
    assert refusal(guard, method, path) == (404, "route_denied")
    assert not engine.was_called


def test_without_the_key_every_route_looks_the_same(guard, engine):
    answers = set()
    for method, path in [*ROUTES, *OFF_THE_LIST]:
        with send(guard, method, path, {}) as client:
            response = client.getresponse()
            answers.add((response.status, tuple(response.headers), response.read()))
    assert [status for status, *_ in answers] == [401]
    assert not engine.was_called


@pytest.mark.parametrize(
    "headers",
    [
        {"Authorization": f"bearer  {KEY} "},
        {"X-Api-Key": KEY},
        {"x-api-key": "another provider's key", **BEARER},
    ],
)
def test_the_key_is_taken_in_either_header_and_never_forwarded(guard, engine, headers):
    _, seen, _ = passes(guard, engine, headers=headers)
    assert "authorization" not in seen
    assert "x-api-key" not in seen


@pytest.mark.parametrize(
    "offer", [KEY, f"Basic {KEY}", f"Bearer {KEY[:-1]}", f"Bearer {KEY}0", "Bearer \xe9"]
)
def test_a_near_miss_is_no_key(guard, offer):
    assert refusal(guard, headers={"Authorization": offer}) == (401, "invalid_api_key")


def test_a_replaced_key_file_counts_at_once_and_an_absent_one_denies_all(engine, tmp_path):
    with running_guard(tmp_path, engine.url) as guard:
        passes(guard, engine)
        (tmp_path / "next").write_bytes(b"rotated\r\n")
        (tmp_path / "next").replace(guard.key_file)
        assert refusal(guard)[0] == 401
        passes(guard, engine, headers={"x-api-key": "rotated"})
        for spoil in (lambda: guard.key_file.write_text("\n"), guard.key_file.unlink):
            spoil()
            for headers in ({}, {"x-api-key": ""}, {"Authorization": "Bearer "}, {"x-api-key": "rotated"}):
                assert refusal(guard, headers=headers)[0] == 401


def test_the_engine_gets_its_own_key(engine, tmp_path):
    (tmp_path / "engine-key").write_text("engine-secret\n")
    with running_guard(tmp_path, engine.url, "--upstream-key-file", tmp_path / "engine-key") as guard:
        assert passes(guard, engine)[1].get_all("Authorization") == ["Bearer engine-secret"]


def test_only_end_to_end_headers_reach_the_engine(guard, engine):
    dropped = {"Connection": "X-Hop", "X-Hop": "1", "TE": "trailers", "Origin": "app://editor"}
    kept = {"Accept-Encoding": "br", "anthropic-version": "2023-06-01", "Content-Length": "2"}
    _, seen, _ = passes(guard, engine, headers=BEARER | dropped | kept | {"Host": "spark.test"}, body=b"{}")
    assert dict(seen) == kept | {"Host": f"127.0.0.1:{engine.port}"}


def test_bodies_and_statuses_pass_as_they_are(guard, engine):
    packed = gzip.compress(b"{}")
    head = "HTTP/1.1 307 Moved\r\nLocation: /api/pull\r\nConnection: close, X-Hop\r\nX-Hop: 1\r\n"
    head += f"Content-Encoding: gzip\r\nContent-Length: {len(packed)}\r\n\r\n"
    with send(guard, headers=BEARER | {"Content-Encoding": "gzip"}, body=packed) as client:
        assert engine.answer(head.encode() + packed)[2] == packed
        response = client.getresponse()
        assert (response.status, response.read(), response.getheader("X-Hop")) == (307, packed, None)


def test_both_directions_stream(guard, engine):
    with send(guard, headers=BEARER | {"Content-Length": "6"}, body=b"one") as client, engine.call() as call:
        stream = call[2]
        assert stream.read(3) == b"one"
        client.send(b"two")
        assert stream.read(3) == b"two"
        stream.write(CHUNKED + b"5\r\nfirst\r\n")
        stream.flush()
        assert client.getresponse().read(5) == b"first"


def test_a_client_that_asks_first_is_told_to_continue(guard, engine):
    with send(guard, headers=BEARER | {"Expect": "100-continue", "Content-Length": "2"}) as client:
        assert client.sock.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        client.send(b"{}")
        assert engine.answer()[2] == b"{}"
        assert client.getresponse().status == 200


@pytest.mark.parametrize("so_far", [b"", CHUNKED + b"1\r\na\r\n"], ids=["silent", "generating"])
def test_the_engine_is_hung_up_on_when_the_client_leaves(guard, engine, so_far):
    with send(guard) as client, engine.call() as (_, _, stream):
        stream.write(so_far)
        stream.flush()
        if so_far:
            client.sock.recv(1)
        client.close()
        assert stream.read() == b""


def test_an_answer_cut_short_does_not_look_whole(guard, engine):
    with send(guard) as client:
        engine.answer(CHUNKED + b"4\r\nhalf\r\n")
        with pytest.raises(http.client.IncompleteRead):
            client.getresponse().read()


def test_a_declared_oversize_body_is_refused_before_it_is_sent(guard, engine):
    headers = BEARER | {"Content-Length": str(BODY_LIMIT + 1)}
    assert refusal(guard, headers=headers) == (413, "request_too_large")
    assert not engine.was_called


def test_a_chunked_body_is_broken_off_at_the_limit(guard, engine):
    def drain():
        tail = b""
        with engine.call() as (_, _, stream), suppress(ConnectionResetError):
            while chunk := stream.read1(1 << 20):
                tail = (tail + chunk)[-7:]
        return tail

    with ThreadPoolExecutor() as pool:
        tail = pool.submit(drain)
        body = (b"x" * 1_000_000 for _ in range(BODY_LIMIT // 1_000_000 + 1))
        assert refusal(guard, body=body) == (413, "request_too_large")
        assert tail.result() != b"\r\n0\r\n\r\n"


def test_streams_are_capped_neither_by_a_pool_nor_by_a_low_open_files_limit(engine, tmp_path):
    low_limit = ("sh", "-c", 'ulimit -Sn 64 && exec "$@"', "sh")
    with running_guard(tmp_path, engine.url, prefix=low_limit) as guard, ExitStack() as held:
        for _ in range(110):
            held.enter_context(send(guard))
            assert held.enter_context(engine.call())[0] == f"POST {CHAT}"


def test_an_engine_that_is_down_is_a_bad_gateway(tmp_path):
    with running_guard(tmp_path, f"http://127.0.0.1:{free_port()}") as guard:
        assert refusal(guard) == (502, "engine_unreachable")


def test_a_malformed_header_does_not_put_the_key_in_the_log(guard):
    with send(guard, headers={"Authorization": f"Bearer {KEY}\x01"}) as client:
        assert client.getresponse().status == 400
    assert "A request failed" in guard.log.read_text()
    assert KEY not in guard.log.read_text()


def test_tls_serves_the_given_certificate(engine, tmp_path):
    certificate, key = self_signed(tmp_path, "guard")
    trust = ssl.create_default_context(cafile=certificate)
    with (
        running_guard(tmp_path, engine.url, "--tls-certificate", certificate, "--tls-key", key) as guard,
        closing(http.client.HTTPSConnection("127.0.0.1", guard.port, context=trust, timeout=20)) as client,
    ):
        client.request("GET", "/v1/models", headers=BEARER)
        engine.answer()
        assert client.getresponse().status == 200
