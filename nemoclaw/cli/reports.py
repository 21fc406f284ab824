"""Reads the readiness reports that `probe --json` or `doctor --bundle` saved."""

import io
import json
import math
import tarfile
import zipfile
import zlib
from pathlib import Path

from nemoclaw.errors import Refused
from nemoclaw.readiness.reading import read_report
from nemoclaw.readiness.report import Report

_LARGEST = 8 << 20
_HINT = "Save one with `nemoclaw probe --json > report.json`."


def load_report(path: Path) -> Report:
    try:
        content = _content(path)
        if len(content) > _LARGEST:
            raise Refused("report_invalid", "It is over the limit of 8 MiB.", _HINT)
        # Given bytes, json also reads what PowerShell and Notepad save: UTF-16, or a byte order mark.
        return read_report(json.loads(content, parse_float=_finite, parse_constant=_finite))
    except OSError as error:
        raise Refused("report_invalid", f"{path} cannot be read: {error.strerror}.", _HINT) from error
    except (KeyError, EOFError, tarfile.TarError, zipfile.BadZipFile, zlib.error) as error:
        raise Refused("report_invalid", f"{path} is no whole archive with a report.json.", _HINT) from error
    except (ValueError, RecursionError) as error:
        raise Refused("report_invalid", f"{path} is not JSON: {error}.", _HINT) from error
    except RuntimeError as error:  # a ZIP that is encrypted, or packed by an unknown method
        raise Refused("report_invalid", f"{path} cannot be unpacked: {error}.", _HINT) from error
    except Refused as error:
        raise Refused(error.code, f"{path}: {error.message}", error.hint) from error


def _content(path: Path) -> bytes:
    with path.open("rb") as file:
        content = file.read(_LARGEST + 1)
    if content.startswith(b"PK") and len(content) <= _LARGEST:
        with zipfile.ZipFile(io.BytesIO(content)) as archive, archive.open("report.json") as member:
            return member.read(_LARGEST + 1)
    if content.startswith(b"\x1f\x8b") and len(content) <= _LARGEST:
        with tarfile.open(fileobj=io.BytesIO(content)) as tar:
            return (tar.extractfile("./report.json") or io.BytesIO()).read(_LARGEST + 1)
    return content


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not a finite number")
    return number
