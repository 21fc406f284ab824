"""`nemoclaw bench`."""

import re
import sys
from collections.abc import Sequence

import click

from nemoclaw.cli import screen
from nemoclaw.cli.session import Session, command_of, name_option
from nemoclaw.errors import Failed, Refused
from nemoclaw.installer.measure import Level, Percentiles, Progress, measure
from nemoclaw.installer.opening import open_running

_BAR = 12


@name_option
@click.option("--concurrency", default="1,4,16", metavar="N,N...", help="Streams at once (default: 1,4,16).")
@click.option("--requests", type=click.IntRange(1, 100_000), default=16, help="At each (default: 16).")
@click.option("--max-tokens", type=click.IntRange(1), default=128, help="In each answer (default: 128).")
def bench(session: Session, name: str, concurrency: str, requests: int, max_tokens: int) -> int:
    """Measure the running endpoint: first token, tokens a second and latency. Exits 1 if a request fails."""
    streams, home = _counts(concurrency), session.home(name)
    context = open_running(home).context
    endpoint, key = context.plan.endpoint, context.key(context.plan.endpoint.key)
    try:
        levels = measure(
            endpoint.url, endpoint.model, key, streams, requests, max_tokens, _tell, endpoint.certificate
        )
    except Failed as error:
        raise Failed(error.code, error.message, "See `nemoclaw status`.") from error
    if session.json:
        screen.print_json(
            {"url": endpoint.url, "model": endpoint.model, "maxTokens": max_tokens, "levels": levels}
        )
    else:
        screen.paragraph(f"{endpoint.model} at {endpoint.url} · up to {max_tokens} tokens an answer", "bold")
        _draw(levels)
    return int(any(level.failures for level in levels))


def _counts(text: str) -> list[int]:
    words = text.replace(",", " ").split()
    if not words or not all(re.fullmatch("[0-9]{1,9}", word) for word in words):
        raise Refused("bench_invalid", f"--concurrency is {text!r}.", "Give numbers, such as 1,4,16.")
    return sorted(set(map(int, words)))


def _tell(progress: Progress) -> None:
    if sys.stderr.isatty():
        line = f"{progress.concurrency} at once: {progress.done} of {progress.requests}"
        click.echo(f"{line if progress.done < progress.requests else '':40}\r", err=True, nl=False)


def _draw(levels: Sequence[Level]) -> None:
    most = max(level.total_tokens_per_second or 0 for level in levels) or 1
    lines = [
        ("", "First token, ms", "Latency, s", "Tokens", "a second", ""),
        ("Streams", "p50/p90/p99", "p50/p90/p99", "each", "in all", ""),
    ]
    lines += [
        (
            str(level.concurrency),
            _spread(level.first_token_seconds, 1000, ".0f"),
            _spread(level.latency_seconds, 1, ".1f"),
            _rate(level.stream_tokens_per_second),
            _rate(level.total_tokens_per_second),
            "█" * round(_BAR * (level.total_tokens_per_second or 0) / most),
        )
        for level in levels
    ]
    screen.say()
    screen.table(lines)
    if any(level.tokens_estimated for level in levels):
        screen.paragraph("The engine gave no token counts, so each chunk was counted as one.", "dim")
    for level in levels:
        for message, count in level.failures.items():
            screen.paragraph(f"{count} of {level.requests} failed at {level.concurrency}: {message}", "red")


def _spread(times: Percentiles | None, scale: int, form: str) -> str:
    return "/".join(format(it * scale, form) for it in (times.p50, times.p90, times.p99)) if times else "-"


def _rate(rate: float | None) -> str:
    return "-" if rate is None else f"{rate:.1f}"


command = command_of(bench)
