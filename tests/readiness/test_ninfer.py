"""Discovery of NInfer, as the readiness report shows it."""

import json
import struct
import subprocess
import sys
import zipfile
from dataclasses import replace

import psutil
import pytest

from nemoclaw.readiness.producer import produce_report
from nemoclaw.readiness.reading import read_report
from tests.machines import MACHINES, running, with_gpu
from tests.standins import ninfer

RTX = MACHINES["rtx-4090"]


@pytest.fixture
def discover(tmp_path):
    def discover(path, machine=RTX):
        with running(tmp_path, machine) as host:
            report = produce_report(replace(host, engine_path=path and str(path)))
        assert read_report(report.to_json()).status == "supported"
        return report

    return discover


@pytest.fixture
def engine(tmp_path):
    return ninfer.write_engine(tmp_path / "unpacked/engine")


def state(report, name):
    return next(it.state.value for it in report.capabilities if it.id == f"host.ninfer.{name}")


def complaint(report):
    assert state(report, "usable") == "absent"
    (summary,) = [it.summary for it in report.findings if it.id.startswith("host.ninfer.")]
    assert summary.isprintable()
    return summary


def test_without_it_everything_is_absent_and_nothing_is_said(discover):
    report = discover(None)
    entities = [it for it in (*report.observations, *report.capabilities) if it.id.startswith("host.ninfer.")]
    assert {it.state.value for it in entities} == {"absent"}
    assert not [it for it in report.findings if "ninfer" in it.id]


@pytest.mark.parametrize("given", ["unpacked/engine", "unpacked", "unpacked/engine/ninfer-serve", None])
def test_it_is_found_on_path_or_at_any_name_for_its_folder(tmp_path, discover, engine, given):
    report = discover(
        given and tmp_path / given, replace(RTX, environment={"PATH": str(engine)} if not given else {})
    )
    found = [report.value(f"host.ninfer.{name}") for name in ("location", "version", "cuda_architecture")]
    assert found == [f"{engine}/ninfer-serve", "1.1.0", "sm89"]
    assert state(report, "usable") == "present"


@pytest.mark.parametrize(
    ("features", "expected"),
    [
        ({"nativeNvfp4Weights": True, "later": 1}, "present"),
        ({"nativeNvfp4Weights": False}, "absent"),
        ({}, "unknown"),
    ],
)
def test_native_nvfp4_is_what_the_engine_says_whatever_the_gpu(discover, engine, features, expected):
    ninfer.tell(engine, architecture="sm120a", says={"features": features, "aNewField": [1]})
    report = discover(engine, with_gpu(RTX, name="NVIDIA GeForce RTX 5090", compute_capability=120))
    assert (state(report, "usable"), state(report, "native_nvfp4_weights")) == ("present", expected)


BAD_ENGINES = {
    "printed more than 1,048,576 bytes": {"discovery": "endless"},
    "where a JSON object belongs": {"discovery": "noise"},
    "older than the discovery contract": {"discovery": "old"},
    "contract version 2": {"says": {"contractVersion": 2}},
    "states no contractVersion": {"says": {"contractVersion": "1"}},
    "does not name the product": {"says": {"product": "Another"}},
    "no valid engineVersion": {"says": {"engineVersion": "../../1.0.0"}},
    "built for sm120a, and the GPU here is sm89": {"architecture": "sm120a"},
}


@pytest.mark.parametrize("says", BAD_ENGINES)
def test_an_engine_that_breaks_the_contract_is_unusable(discover, engine, says):
    ninfer.tell(engine, **BAD_ENGINES[says])
    assert says in complaint(discover(engine))


def test_an_engine_that_hangs_is_ended(discover, engine):
    ninfer.tell(engine, discovery="hang")
    assert "gave no answer in 2 s" in complaint(discover(engine, replace(RTX, deadline_seconds=5)))
    assert not [
        it for it in psutil.Process().children(recursive=True) if str(engine) in " ".join(it.cmdline())
    ]


def test_what_is_missing_is_named(tmp_path, discover, engine):
    assert "does not exist" in complaint(discover(tmp_path / "nothing"))
    (engine / "ninfer-inspect").unlink()
    assert "no ninfer-inspect beside it" in complaint(discover(engine))
    (engine / "ninfer-serve").chmod(0o644)
    assert "cannot be run" in complaint(discover(engine))


def test_a_windows_build_needs_wsl(tmp_path, discover):
    windows = ninfer.write_engine(tmp_path / "windows", suffix=".exe")
    assert "only under WSL" in complaint(discover(windows))
    assert "only under WSL" in complaint(discover(ninfer.write_release(windows)))
    on_path = replace(MACHINES["wsl-desktop"], environment={"PATH": str(windows)})
    assert state(discover(None, on_path), "usable") == "present"


def test_a_zip_tells_its_identity_and_leaves_its_capabilities_unknown(discover, engine):
    report = discover(ninfer.write_release(engine, outer={"channel": "Stable"}))
    assert [report.value(f"host.ninfer.{name}") for name in ("version", "channel")] == ["1.1.0", "stable"]
    assert (state(report, "usable"), state(report, "native_nvfp4_weights")) == ("present", "unknown")


def entry(name, **fields):
    info = zipfile.ZipInfo(name)
    for field, value in fields.items():
        setattr(info, field, value)
    return {"extra": [(info, b"x")]}


BAD_RELEASES = [
    ("leads outside", entry("../evil")),
    ("leads outside", entry("top\\..\\..\\evil")),
    ("leads outside", entry("/tmp/evil")),
    ("leads outside", entry("C:\\evil")),
    ("is not a plain file", entry("link", external_attr=0o120777 << 16)),
    ("is not deflated", entry("bomb", compress_type=zipfile.ZIP_BZIP2)),
    ("is there twice", {"extra": [("a/b", b""), ("a\\b", b"")]}),
    ("2 files named engine-manifest.json", entry("engine-manifest.json")),
    ("the limit is 20,000", {"extra": [(str(number), b"") for number in range(20_000)]}),
    ("contract version 2", {"inner": {"contractVersion": 2}}),
    ("release manifest says 1.", {"outer": {"sizeBytes": 1}}),
    ("is for 1.0.0 sm89, not 1.1.0 sm89", {"outer": {"engineVersion": "1.0.0"}}),
    ("no release-manifest-sm86.json beside it", {"inner": {"cudaArchitecture": "sm86"}}),
    ("no valid sha256", {"outer": {"sha256": None}}),
]


@pytest.mark.parametrize(("says", "changes"), BAD_RELEASES)
def test_a_bad_release_is_unusable(discover, engine, says, changes):
    assert says in complaint(discover(ninfer.write_release(engine, **changes)))


def test_a_cut_zip_is_unusable(discover, engine):
    archive = ninfer.write_release(engine)
    archive.write_bytes(archive.read_bytes()[:-100])
    assert "no whole ZIP" in complaint(discover(archive))


CAPPED = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (128 << 20, 128 << 20))
from nemoclaw.readiness.ninfer import Host, read_ninfer
print(json.dumps(read_ninfer(Host(engine_path=sys.argv[1])).problem))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
def test_refusals_fit_in_128_mib(tmp_path, engine):
    ninfer.tell(engine, discovery="endless")
    with (huge := tmp_path / "huge.zip").open("wb") as file:
        file.seek(2**31)
        file.write(b"PK\5\6" + struct.pack("<4H2LH", 0, 0, 1, 1, 2**31, 0, 0))
    for path, says in ((engine, "printed more than"), (huge, "a directory of 2,147,483,648 bytes")):
        assert says in json.loads(subprocess.check_output([sys.executable, "-c", CAPPED, path]))
