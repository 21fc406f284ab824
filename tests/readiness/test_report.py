"""The report as a contract: read from outside, documented, and produced from a zip by a bare Python."""

import json
import subprocess
import sys
import zipfile
from datetime import datetime, timezone
from pathlib import Path

import pynvml
import pytest

import nemoclaw
from nemoclaw.errors import Refused
from nemoclaw.readiness.findings import FINDINGS
from nemoclaw.readiness.gpus import Gpu, device_observations, gpus
from nemoclaw.readiness.reading import read_report
from nemoclaw.readiness.registry import ENTITIES
from tests.machines import H100
from tests.standins import nvml

SOURCE = {
    "nemoclawVersion": "0.0.96-35-gabc12",
    "sourceRevision": "abc12" * 8,
    "observedAt": "2026-07-27t10:00:00z",
}
FOREIGN = {
    "schemaVersion": "1.7.4",
    "status": "supported",
    "exitCode": 0,
    "mutated": False,
    "provenance": SOURCE,
    **{name: [] for name in ("observations", "capabilities", "qualifications", "findings", "evidence")},
}
COUNT = {"id": "host.gpu.count", "state": "present", "value": 1}
NOTE = {"id": "gateway.note", "severity": "info", "summary": "A note."}


def test_a_later_minor_version_is_read_without_its_unknown_fields():
    report = read_report(FOREIGN | {"new": [{}], "observations": [COUNT | {"unit": {}}]})
    assert report.value("host.gpu.count") == 1
    assert report.provenance.completed_at == datetime(2026, 7, 27, 10, tzinfo=timezone.utc)
    assert report.to_json()["observations"] == [COUNT]


@pytest.mark.parametrize("time", ["0000-02-29T00:00:00Z", "2016-12-31T23:59:60.123456789+05:30"])
def test_any_rfc_3339_time_is_read(time):
    assert read_report(FOREIGN | {"provenance": SOURCE | {"observedAt": time}}).provenance.observed_at == time


def test_control_characters_stay_text():
    report = read_report(FOREIGN | {"findings": [NOTE | {"summary": "a\x1b[2J\n"}]})
    assert report.findings[0].summary == "a\\u001b[2J\\u000a"


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"schemaVersion": "2.0.0", "status": None}, "schemaVersion is 2.0.0"),
        ({"schemaVersion": "1.01.0"}, "schemaVersion"),
        ({"mutated": True}, "mutated"),
        ({"exitCode": 2}, "exitCode"),
        ({"provenance": {}}, "nemoclawVersion"),
        ({"provenance": {"nemoclawVersion": "1.0.0", "observedAt": SOURCE["observedAt"]}}, "sourceRevision"),
        ({"provenance": SOURCE | {"sourceRevision": "f" * 40}}, "another commit"),
        ({"provenance": SOURCE | {"observedAt": "2026-02-30T10:00:00Z"}}, "observedAt"),
        ({"observations": [COUNT, COUNT]}, "host.gpu.count twice"),
        ({"observations": [COUNT] * 257}, "maxItems 256"),
        ({"observations": [COUNT | {"state": "maybe"}]}, "observations[0].state"),
        ({"observations": [COUNT | {"value": "two"}]}, "host.gpu.count"),
        ({"observations": [COUNT | {"value": float("nan")}]}, "out of range"),
        ({"observations": [COUNT | {"evidenceIds": ["no.such"]}]}, "no.such"),
        ({"findings": [NOTE | {"capabilityIds": ["no.such"]}]}, "no.such"),
    ],
)
def test_an_invalid_report_is_refused_naming_the_field(changes, named):
    with pytest.raises(Refused) as refusal:
        read_report(FOREIGN | changes)
    assert refusal.value.code == "report_invalid"
    assert named in refusal.value.message


def test_every_id_is_documented():
    page = (Path(__file__).parents[2] / "docs/readiness.md").read_text()
    fields = [id.rpartition(".")[2] for id in device_observations(Gpu(0, holders="someone"))]
    assert [id for id in (*(id for _, id in ENTITIES), *FINDINGS, *fields) if f"`{id}`" not in page] == []


def test_every_finding_has_a_repair_for_registered_capabilities():
    for finding in FINDINGS.values():
        assert finding.repair
        assert all(("capability", id) in ENTITIES for id in finding.capability_ids)


def test_a_bare_python_produces_the_report_from_a_zip(tmp_path):
    package = Path(nemoclaw.__file__).parent
    with zipfile.ZipFile(tmp_path / "probe.zip", "w") as archive:
        archive.write(pynvml.__file__, "pynvml.py")
        for file in (*package.glob("*.py"), *package.glob("readiness/*.py")):
            archive.write(file, file.relative_to(package.parent))
    script = (
        "import json, sys; sys.path.insert(0, 'probe.zip')\n"
        "from nemoclaw.readiness.producer import produce_report\n"
        "print(json.dumps(produce_report().to_json()))"
    )
    variables = {
        "HOME": str(tmp_path),
        "DOCKER_HOST": f"unix://{tmp_path}/none",
        "OLLAMA_HOST": "127.0.0.1:0",
    }
    variables |= nvml.environment(tmp_path / "driver", nvml.Driver((H100,)))
    command = [sys.executable, "-I", "-S", "-c", script]
    done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, check=True)
    assert [gpu.name for gpu in gpus(read_report(json.loads(done.stdout)))] == [H100.name]
