"""Everything that is printed goes through here, so that text from elsewhere stays text."""

import json
import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence

import click

# Control characters, and the marks that reorder or hide text.
_UNSAFE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
_WORDS = r"(?:`[^`]*`|[^ ])+"  # a quoted command is never broken
_WIDEST = 110


def plain(text: str) -> str:
    return re.sub(_UNSAFE, "\ufffd", text.replace("\r\n", "\n"))


def styled(text: str, style: str | None = None) -> str:
    """`style` is bold, dim or a colour."""
    if not style or os.environ.get("NO_COLOR"):
        return plain(text)
    colour = None if style in {"bold", "dim"} else style
    return click.style(plain(text), fg=colour, bold=style == "bold" or None, dim=style == "dim" or None)


def say(text: str = "", style: str | None = None, *, err: bool = False, end: str = "\n") -> None:
    click.echo(styled(text, style) + end, err=err, nl=False)


def paragraph(text: str, style: str | None = None, *, indent: int = 0, err: bool = False) -> None:
    for line in _wrapped(text, indent, err):
        say(" " * indent + line, style, err=err)


def rows(pairs: Iterable[tuple[str, str]], *, err: bool = False) -> None:
    """Labelled values; a long one wraps under itself."""
    for label, value in pairs:
        for line in _wrapped(value, 13, err):
            click.echo(f"  {styled(label.ljust(10), 'dim')} {plain(line)}", err=err)
            label = ""


def table(lines: Sequence[Sequence[str]]) -> None:
    """The first line is the heading."""
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for number, line in enumerate(lines):
        say("  " + "  ".join(map(str.ljust, line, widths)).rstrip(), None if number else "dim")


def problem(message: str, hint: str, code: str) -> None:
    paragraph(f"Error: {message} [{code}]", "red", err=True)
    paragraph(hint, indent=2, err=True)


def print_json(fields: Mapping[str, object]) -> None:
    """One line, unless a person is reading."""
    indent = 2 if sys.stdout.isatty() and "event" not in fields else None
    click.echo(json.dumps({"schemaVersion": 1, **fields}, indent=indent, default=_builtins))


def _builtins(value: object) -> object:
    import msgspec

    return msgspec.to_builtins(value)


def _wrapped(text: str, indent: int, err: bool) -> list[str]:
    stream = sys.stderr if err else sys.stdout
    if not stream.isatty():  # a log or a pipe is searched by line
        return text.split("\n")
    width = min(os.get_terminal_size(stream.fileno()).columns or 80, _WIDEST) - indent
    lines = []
    for given in text.split("\n"):
        lines.append("")
        for word in re.findall(_WORDS, given):
            if lines[-1] and len(lines[-1]) + 1 + len(word) > width:
                lines.append("")
            lines[-1] += f" {word}" if lines[-1] else word
    return lines
