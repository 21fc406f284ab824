"""Reads YAML files as plain, complete documents of one type."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml

from nemoclaw.catalog.faults import Faults
from nemoclaw.catalog.schemas import schema_of, violations
from nemoclaw.serving.contracts import Problem

T = TypeVar("T")

# YAML 1.1 also reads `on` as true, `010` as 8, `1:30` as 90 and `2026-01-02` as a date.
_UNAMBIGUOUS = {
    "str": ".*",
    "null": ".*",
    "bool": "(?i)true|false",
    "int": "-?(0|[1-9][0-9_]*)",
    "float": r"-?[0-9]+\.[0-9]+",
}


def read_all(root: Path, pattern: str, kind: type[T], faults: Faults) -> dict[str, T | None]:
    """Each file under the pattern's first folder by its relative path; None where it has faults."""
    schema = schema_of(kind)
    folder = pattern.partition("/")[0]
    expected = set(root.glob(pattern))
    documents: dict[str, T | None] = {}
    for path in sorted((root / folder).rglob("[!.]*")):
        file = path.relative_to(root).as_posix()
        if path in expected:
            document, problems = _parse(path)
            faulty = faults.add(file, problems or violations(document, schema))
            documents[file] = None if faulty else _convert(document, kind, file, faults)
        elif path.is_file():
            faults.add(file, [Problem("the file", "would not be compiled", f"name it as {pattern}")])
    return documents


def _parse(path: Path) -> tuple[Any, list[Problem]]:
    text = path.read_bytes()
    try:
        problems = list(_shorthands(text)) or list(_ambiguities(yaml.compose(text, yaml.SafeLoader), ""))
        return (None if problems else yaml.safe_load(text)), problems
    except yaml.YAMLError as error:
        reason = " ".join(str(error).replace('in "<byte string>", ', "at ").split())
        return None, [Problem("the file", f"is not one YAML document ({reason})", "correct it")]


def _convert(document: Any, kind: type[T], file: str, faults: Faults) -> T | None:
    try:
        return msgspec.convert(document, kind)
    except msgspec.ValidationError as error:  # JSON Schema counts 1.0 as an integer
        message, _, field = str(error).partition(" - at ")
        faults.add(file, [Problem(field.strip("`$."), f"is of the wrong type ({message})", "correct it")])
        return None


def _shorthands(text: bytes) -> Iterator[Problem]:
    for event in yaml.parse(text, yaml.SafeLoader):
        if event.start_mark and (getattr(event, "anchor", None) or getattr(event, "tag", None)):
            line = f"line {event.start_mark.line + 1}"
            yield Problem(line, "has an anchor, an alias or a tag", "write the value out in full")


def _ambiguities(node: yaml.Node | None, at: str) -> Iterator[Problem]:
    if isinstance(node, yaml.MappingNode):
        lines: dict[str, int] = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not key.tag.endswith(":str"):
                yield Problem(f"line {line}", "has a merge key or a key that is not text", "write plain keys")
                continue
            field = f"{at}.{key.value}".lstrip(".")
            if key.value in lines:
                yield Problem(field, f"is repeated, on lines {lines[key.value]} and {line}", "keep one")
            lines[key.value] = line
            yield from _ambiguities(value, field)
    elif isinstance(node, yaml.SequenceNode):
        for index, item in enumerate(node.value):
            yield from _ambiguities(item, f"{at}[{index}]")
    elif node:
        tag = node.tag.rpartition(":")[2]
        if tag not in _UNAMBIGUOUS or not re.fullmatch(_UNAMBIGUOUS[tag], node.value, re.DOTALL):
            yield Problem(
                at, f"is {node.value}, which YAML reads as a {tag}", "quote it, or write it plainly"
            )
