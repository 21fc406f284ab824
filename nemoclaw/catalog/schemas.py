"""Generates the catalog's JSON Schemas from the serving types, and words a document's faults against one."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec
from jsonschema import Draft202012Validator, ValidationError

from nemoclaw.catalog.faults import suggestion
from nemoclaw.serving.contracts import Problem
from nemoclaw.serving.diagnostics import SnapshotSummary
from nemoclaw.serving.facts import Fact
from nemoclaw.serving.specs import Catalog, Preset, Recipe

Schema = dict[str, Any]

JSON_TYPES = {
    "string": "string",
    "version": "string",
    "boolean": "boolean",
    "number": "number",
    "bytes": "integer",
    "capability": "integer",
}
_READINESS = "../../readiness/system-readiness.schema.json"
_RULES = {
    "type": "a value of type {}",
    "enum": "one of {}",
    "pattern": "text that matches {}",
    "minimum": "at least {}",
    "maximum": "at most {}",
    "maxLength": "at most {} characters",
}


def published_schemas(facts: Mapping[str, Fact]) -> dict[str, Schema]:
    return {
        "catalog": schema_of(Catalog),
        "preset": schema_of(Preset),
        "recipe": schema_of(Recipe),
        "selection-snapshot": _snapshot_schema(facts),
    }


def schema_of(kind: type) -> Schema:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(kind)}


def _snapshot_schema(facts: Mapping[str, Fact]) -> Schema:
    schema = schema_of(SnapshotSummary)
    definitions = schema["$defs"]
    definitions["ReportSource"]["properties"]["schemaVersion"] = {
        "$ref": f"{_READINESS}#/properties/schemaVersion"
    }
    definitions["Reading"]["properties"]["state"] = {"enum": ["present", "absent", "unknown"]}
    lines = {}
    for path, fact in facts.items():
        value: Schema = {"type": JSON_TYPES[fact.type]}
        name = f"{fact.type}Collection" if fact.collection else f"{fact.type}Fact"
        definitions[name] = {
            "$ref": "#/$defs/Reading",
            "properties": {"value": {"type": "array", "items": value} if fact.collection else value},
        }
        lines[path] = {"$ref": f"#/$defs/{name}"}
    definitions["SnapshotSummary"]["properties"]["facts"] = {
        "type": "object",
        "properties": lines,
        "additionalProperties": False,
    }
    return schema


def violations(document: Any, schema: Schema) -> Iterator[Problem]:
    return _worded(Draft202012Validator(schema).iter_errors(document))


def _worded(errors: Iterable[ValidationError]) -> Iterator[Problem]:
    for error in errors:
        at = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in error.absolute_path)
        schema: Any = error.schema
        found: Any = error.instance
        if error.validator == "required":
            for name in schema["required"]:
                if name not in found:
                    yield Problem(f"{at}.{name}".lstrip("."), "is missing", "add it")
        elif error.validator == "additionalProperties":
            known = schema["properties"]
            for name in sorted(found.keys() - known):
                yield Problem(f"{at}.{name}".lstrip("."), "is not a known field", suggestion(name, known))
        elif meant := [it for it in error.context or () if it.validator != "type" or it.relative_path]:
            # Of a union's alternatives, only the one of the right type says anything useful.
            yield from _worded(meant)
        else:
            yield Problem(at.lstrip(".") or "the document", f"is {found!r:.80}", f"give {_wanted(error)}")


def _wanted(error: ValidationError) -> str:
    schema: Any = error.schema
    if error.validator == "pattern" and "description" in schema:
        return str(schema["description"])
    if error.context:
        types = {str(it.validator_value) for it in error.context} - {"null"}
        return _RULES["type"].format(" or ".join(sorted(types)))
    rule = error.validator_value
    words = ", ".join(map(str, rule)) if isinstance(rule, list) else rule
    return _RULES.get(str(error.validator), f"a value with {error.validator} {{}}").format(words)
