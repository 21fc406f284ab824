"""Times a running endpoint: first token, tokens a second and latency, at several concurrencies."""

import math
import secrets
import statistics
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from multiprocessing.pool import ThreadPool

from msgspec import Struct

from nemoclaw.errors import Failed, Refused
from nemoclaw.installer.local_http import stream_chat

MOST_STREAMS = 200  # Each is a thread and a socket; macOS allows 256 open files by default.

_PATIENCE_SECONDS = 600  # A cold model loads for minutes, and some engines queue all requests but one.
_GENERATED = ("content", "reasoning", "reasoning_content", "tool_calls")


class Percentiles(Struct, frozen=True):
    p50: float
    p90: float
    p99: float


class Level(Struct, frozen=True, rename="camel"):
    """One concurrency. Figures come from the requests that finished, and are None if none did."""

    concurrency: int
    requests: int
    failures: Mapping[str, int]  # how many failed, by message
    tokens: int
    tokens_estimated: bool  # The engine gave no usage, so each chunk counted as a token.
    first_token_seconds: Percentiles | None
    latency_seconds: Percentiles | None
    stream_tokens_per_second: float | None  # the median, after the first token
    total_tokens_per_second: float | None  # over the level's whole time


class Progress(Struct, frozen=True):
    concurrency: int
    done: int
    requests: int


class _Sample(Struct, frozen=True):
    first_token: float
    last_token: float
    latency: float
    chunks: int
    usage: int | None

    @property
    def tokens(self) -> int:
        return self.usage or self.chunks


def measure(
    base_url: str,
    model: str,
    key: str | None,
    concurrencies: Sequence[int],
    requests_per_level: int,
    max_tokens: int,
    on_progress: Callable[[Progress], None] = lambda _: None,
    certificate: str | None = None,
) -> list[Level]:
    """Raises if the warm-up fails. A level sends at least as many requests as it has streams."""
    if (
        not all(1 <= each <= MOST_STREAMS for each in concurrencies)
        or min(requests_per_level, max_tokens) < 1
    ):
        raise Refused(
            "bench_invalid",
            f"Cannot measure {requests_per_level} requests of {max_tokens} tokens at {list(concurrencies)}.",
            f"Give concurrencies from 1 to {MOST_STREAMS}, and at least one request and one token.",
        )
    ask = partial(_time_one, base_url, model, key, max_tokens, certificate)
    ask()
    return [_level(ask, each, max(each, requests_per_level), on_progress) for each in concurrencies]


def _level(
    ask: Callable[[], _Sample], concurrency: int, requests: int, on_progress: Callable[[Progress], None]
) -> Level:
    samples: list[_Sample] = []
    failures: Counter[str] = Counter()
    on_progress(Progress(concurrency, 0, requests))
    # Unlike ThreadPoolExecutor's, these threads do not hold up Ctrl-C until their streams end.
    with ThreadPool(concurrency) as pool:
        started = time.perf_counter()
        outcomes = pool.imap_unordered(lambda _: ask(), range(requests))
        for done in range(1, requests + 1):
            try:
                samples.append(next(outcomes))
            except Failed as error:
                failures[error.message] += 1
            elapsed = time.perf_counter() - started
            on_progress(Progress(concurrency, done, requests))

    tokens = sum(sample.tokens for sample in samples)
    rates = [(each.tokens - 1) / (each.last_token - each.first_token) for each in samples if each.chunks > 1]
    return Level(
        concurrency=concurrency,
        requests=requests,
        failures=dict(failures),
        tokens=tokens,
        tokens_estimated=any(not sample.usage for sample in samples),
        first_token_seconds=_percentiles([sample.first_token for sample in samples]),
        latency_seconds=_percentiles([sample.latency for sample in samples]),
        stream_tokens_per_second=statistics.median(rates) if rates else None,
        total_tokens_per_second=tokens / elapsed if samples else None,
    )


def _time_one(
    base_url: str, model: str, key: str | None, max_tokens: int, certificate: str | None
) -> _Sample:
    # Random from its first word, so that no prefix cache holds it, from this run or an earlier one.
    prompt = f"{secrets.token_hex(6)} is the name of a ship. Write a long, detailed story about its voyage."
    body = {
        "model": model,
        "messages": [{"role": "user", "content": prompt}],
        "max_tokens": max_tokens,
        "stream_options": {"include_usage": True},
    }
    arrivals, usage, finished = [], None, False
    started = time.perf_counter()
    for chunk in stream_chat(base_url, key, body, _PATIENCE_SECONDS, certificate):
        usage = (chunk.usage.completion_tokens if chunk.usage else None) or usage
        for choice in chunk.choices or ():
            finished = finished or bool(choice.finish_reason)
            if any(getattr(choice.delta, field, None) for field in _GENERATED):
                arrivals.append(time.perf_counter() - started)
    if not (arrivals and finished):
        problem = "broke off before its end" if arrivals else "held no tokens"
        raise Failed("completion_failed", f"The answer {problem}.", "See `nemoclaw logs`.")
    return _Sample(arrivals[0], arrivals[-1], time.perf_counter() - started, len(arrivals), usage)


def _percentiles(values: list[float]) -> Percentiles | None:
    """By nearest rank, so that each figure is a time that was seen."""
    ranked = sorted(values)
    return (
        Percentiles(*(ranked[math.ceil(len(ranked) * p / 100) - 1] for p in (50, 90, 99))) if ranked else None
    )
