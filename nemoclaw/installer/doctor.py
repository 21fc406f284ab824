"""The archive for a bug report: what the machine and the deployments say, with no secret in it."""

import json
import os
import platform
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from nemoclaw.errors import NemoclawError, Refused
from nemoclaw.installer import state
from nemoclaw.installer.folders import Home, homes
from nemoclaw.installer.logs import services_of
from nemoclaw.installer.status import Status
from nemoclaw.readiness.report import Report
from nemoclaw.records import to_json
from nemoclaw.version import REVISION, VERSION

_LOG_LINES = 300
_SHORTEST_SECRET = 8  # replacing a shorter value would garble the rest
_SECRET_VARIABLE = re.compile(r"TOKEN$|KEY$|SECRET|PASSWORD", re.IGNORECASE)
_SECRET_SHAPES = (
    r"\b(?:hf_|nvapi-|sk-)[\w-]{16,}",
    r"(?<=://)[^/\s]+(?=@)",  # a login in a URL
    r"(?i:(?<=bearer )|(?<=api-key: ))[\w.~+/=-]{8,}",
    r"(?i:(?<=signature=)|(?<=token=)|(?<=password=))[^&\s]+",
)


def write_archive(path: Path, report: Report, statuses: Sequence[Status]) -> list[str]:
    """A zip file if `path` is named so, else a gzipped tar file. Returns the names in it."""
    if path.exists():
        raise Refused("invalid_input", f"{path} exists.", "Give --bundle a new name, or delete that file.")
    redactor = _Redactor()
    about = {"version": VERSION, "revision": REVISION, "python": platform.python_version()}
    documents = {"report.json": report.to_json(), "status.json": to_json(statuses), "nemoclaw.json": about}
    files = {name: redactor.document(content) for name, content in documents.items()}
    for home in homes():
        with suppress(Refused):  # status.json says what is wrong with it
            files[f"{home.name}.state.json"] = redactor.document(to_json(state.require(home)))
            files[f"{home.name}.log"] = redactor.text("".join(f"{line}\n" for line in _log(home)))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "files")
        folder.mkdir()
        for name, text in files.items():
            (folder / name).write_text(text, "utf-8", "replace")
        kind = "zip" if path.suffix.lower() == ".zip" else "gztar"
        packed = Path(shutil.make_archive(str(folder), kind, folder, owner="root", group="root"))
        path.touch(0o600)
        path.write_bytes(packed.read_bytes())
    return sorted(files)


def _log(home: Home) -> Iterator[str]:
    try:
        for service in services_of(home):
            yield from (f"{service.id} | {line}" for line in service.log(_LOG_LINES, False))
    except NemoclawError as error:
        yield error.message


class _Redactor:
    def __init__(self) -> None:
        known = sorted({it.strip() for it in _secrets() if len(it.strip()) >= _SHORTEST_SECRET}, key=len)
        self._secret = re.compile("|".join([*map(re.escape, reversed(known)), *_SECRET_SHAPES]))
        self._home = re.compile(rf"(?<![\w/]){re.escape(str(Path.home()))}(?![\w.-])")

    def text(self, text: str) -> str:
        return self._home.sub("/home/USER", self._secret.sub("REDACTED", text))

    def document(self, content: object) -> str:
        return json.dumps(self._value(content), indent=2) + "\n"

    def _value(self, value: object) -> object:
        """String by string, since JSON's escapes would hide a secret from the patterns."""
        if isinstance(value, dict):
            return {name: self._value(each) for name, each in value.items()}
        if isinstance(value, list):
            return [self._value(each) for each in value]
        return self.text(value) if isinstance(value, str) else value


def _secrets() -> Iterator[str]:
    yield from (value for name, value in os.environ.items() if _SECRET_VARIABLE.search(name))
    # Not from the plans, which may be the very thing that is damaged.
    for path in (path for home in homes() for path in home.run.glob("*key*") if path.is_file()):
        yield path.read_text(errors="replace")
