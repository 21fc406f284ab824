"""What is counted, and what is not, against an engine that streams from a script."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from nemoclaw.errors import Failed, Refused
from nemoclaw.installer.measure import Progress, measure

ROLE = {"choices": [{"delta": {"role": "assistant", "content": ""}}]}
WORD = {"choices": [{"delta": {"content": "word"}}]}
THOUGHT = {"choices": [{"delta": {"content": None, "reasoning": "hm"}}]}
END = {"choices": [{"delta": {}, "finish_reason": "length"}]}
USAGE = {"choices": [], "usage": {"completion_tokens": 7}}
GOOD = [ROLE, WORD, WORD, END, USAGE]


@contextmanager
def engine(*answers):
    """An answer is an HTTP status, or steps: chunks to send and functions to call."""
    script, prompts = iter(answers), []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            prompts.append(body["messages"][0]["content"])
            answer = next(script)
            if isinstance(answer, int):
                self.send_error(answer)
                return
            self.send_response(200)
            self.end_headers()
            for step in answer:
                if callable(step):
                    step()
                else:
                    self.wfile.write(f"data: {json.dumps(step)}\n\n".encode())
            self.wfile.write(b"data: [DONE]\n\n")

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1", prompts
        finally:
            server.shutdown()


def one_level(*answers):
    with engine(GOOD, *answers) as (url, _):
        return measure(url, "m", None, [1], len(answers), 8)[0]


@pytest.mark.parametrize(
    ("answer", "tokens", "estimated"),
    [(GOOD, 7, False), ([ROLE, WORD, WORD, END], 2, True), ([THOUGHT, THOUGHT, THOUGHT, END], 3, True)],
)
def test_tokens_come_from_usage_else_from_chunks_and_reasoning_counts(answer, tokens, estimated):
    level = one_level(answer)
    assert (level.tokens, level.tokens_estimated, level.failures) == (tokens, estimated, {})


def test_the_opening_chunk_is_not_the_first_token():
    level = one_level([ROLE, lambda: time.sleep(0.05), WORD, END])
    assert 0.05 <= level.first_token_seconds.p50 <= level.latency_seconds.p50
    assert level.total_tokens_per_second <= 20
    assert level.stream_tokens_per_second is None


def test_failures_are_counted_and_stay_out_of_the_figures():
    level = one_level(500, 500, [WORD, WORD], [ROLE, END], GOOD)
    assert sorted(level.failures.values()) == [1, 1, 2]
    assert (level.requests, level.tokens) == (5, 7)
    assert level.latency_seconds.p50 == level.latency_seconds.p99


def test_a_level_that_only_failed_has_no_figures():
    level = one_level(503)
    assert level.first_token_seconds is level.latency_seconds is level.total_tokens_per_second is None


def test_a_failed_warm_up_ends_the_run():
    with engine(401) as (url, prompts), pytest.raises(Failed):
        measure(url, "m", None, [1, 4], 8, 8)
    assert len(prompts) == 1


def test_streams_overlap_after_one_warm_up_and_no_prompt_repeats():
    together, seen = [threading.Barrier(3, timeout=20).wait, *GOOD], []
    with engine(GOOD, GOOD, together, together, together) as (url, prompts):
        levels = measure(url, "m", None, [1, 3], 1, 8, seen.append)
    assert [(level.requests, level.tokens) for level in levels] == [(1, 7), (3, 21)]
    assert len({prompt.split()[0] for prompt in prompts}) == 5
    assert seen == [Progress(size, done, size) for size in (1, 3) for done in range(size + 1)]


@pytest.mark.parametrize("numbers", [([0], 1, 1), ([1, 5000], 1, 1), ([1], 0, 1), ([1], 1, -1)])
def test_numbers_out_of_range_are_refused_before_any_request(numbers):
    with engine() as (url, prompts), pytest.raises(Refused):
        measure(url, "m", None, *numbers)
    assert not prompts
