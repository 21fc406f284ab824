"""The rules that every document of NInfer's discovery contract follows. A breach raises ValueError."""

import json
import re
from typing import Any, NamedTuple

CONTRACT_VERSION = 1
PRODUCT = "NInferEZ Engine"
SERVER, INSPECTOR = "ninfer-serve", "ninfer-inspect"
SUFFIXES = ("", ".exe")


class Identity(NamedTuple):
    version: str
    architecture: str  # such as sm86 or sm120a

    @property
    def compute_capability(self) -> int:
        return int(re.sub(r"\D", "", self.architecture))


def parse(data: bytes) -> dict[str, Any]:
    try:
        # Twice, since JSON can spell half of a surrogate pair, which can be neither stored nor shown.
        document = json.loads(json.dumps(json.loads(data), ensure_ascii=False).encode(errors="replace"))
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict):
        raise ValueError(f"gave {data[:40]!r} where a JSON object belongs")
    return document


def require_known_contract(document: dict[str, Any]) -> None:
    version = document.get("contractVersion")
    if type(version) is not int or version < 1:
        raise ValueError("states no contractVersion")
    if version > CONTRACT_VERSION:
        raise ValueError(f"follows contract version {version}, and this nemoclaw knows {CONTRACT_VERSION}")


def identity(document: dict[str, Any]) -> Identity:
    if document.get("product") != PRODUCT:
        raise ValueError(f"does not name the product {PRODUCT}")
    return Identity(
        text(document, "engineVersion", r"\d{1,9}\.\d{1,9}\.\d{1,9}[\w.+-]{0,64}"),
        text(document, "cudaArchitecture", r"sm\d{2,3}[a-z]?"),
    )


def text(document: dict[str, Any], name: str, pattern: str) -> str:
    value = document.get(name)
    if not isinstance(value, str) or not re.fullmatch(pattern, value, re.ASCII | re.IGNORECASE):
        raise ValueError(f"states no valid {name}")
    return value.lower()


def field(document: dict[str, Any], path: str) -> object:
    value: object = document
    for name in path.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value
