"""Each platform is recognised, and an unrecognised one still runs generic presets."""

from dataclasses import replace
from pathlib import Path

import pytest

from nemoclaw.readiness.producer import produce_report
from nemoclaw.readiness.reading import read_report
from tests.machines import GIB, MACHINES, PRODUCT, Machine, probe, running, with_gpu
from tests.readiness.support import findings, qualification, state

PLATFORMS = (
    "dgx_spark",
    "dgx_station",
    "n1x",
    "n1x_wsl",
    "station_gb300_wsl",
    "jetson",
    "macos_apple_silicon",
)
RECOGNISED = {
    "spark": ("DGX Spark", "dgx_spark"),
    "spark-64gb": ("DGX Spark", "dgx_spark"),
    "oem-gb10": ("DGX Spark", "dgx_spark"),
    "station": ("DGX Station", "dgx_station"),
    "station-two-gpus": ("DGX Station", "dgx_station"),
    "n1x": ("N1x", "n1x"),
    "n1x-wsl": ("Ubuntu 24.04 on WSL", "n1x_wsl"),
    "station-wsl": ("Ubuntu 24.04 on WSL", "station_gb300_wsl"),
    "jetson": ("Jetson", "jetson"),
    "wsl-desktop": ("Ubuntu 24.04 on WSL", None),
    "wsl-native": ("Ubuntu 24.04 on WSL", None),
    "mac-16gb": ("macOS 15.6", "macos_apple_silicon"),
    "mac-64gb": ("macOS 15.6", "macos_apple_silicon"),
}
GALAXY = 'DGX_PLATFORM="DGX Server for GALAXY-GB300"\n'


def with_files(name, files):
    return replace(MACHINES[name], files=MACHINES[name].files | files)


@pytest.mark.parametrize("name", MACHINES)
def test_a_healthy_machine_is_supported_and_recognised(tmp_path, name):
    report = probe(tmp_path, MACHINES[name])
    shown, platform = RECOGNISED.get(name, ("Ubuntu 24.04", None))
    assert (report.status, report.exit_code) == ("supported", 0)
    assert report.value("host.platform.name") == shown
    assert {id for id in PLATFORMS if report.has(f"host.platform.{id}")} == {platform} - {None}
    assert findings(report) <= {"docker.unavailable", "platform.n1x_validation_pending"}
    assert report.has("host.gpu.container_toolkit_available")
    assert report.has("host.gpu.cdi_healthy")
    assert state(report, "gpu.compute_constrained") == ("present" if name == "jetson" else "absent")
    assert read_report(report.to_json()) == report


@pytest.mark.parametrize(("platform", "architecture"), [("linux", "riscv64"), ("darwin", "x86_64")])
def test_an_unsupported_system_is_blocked(tmp_path, platform, architecture):
    report = probe(tmp_path, Machine(platform, architecture))
    assert (report.status, report.exit_code) == ("incompatible", 2)
    assert "platform.unsupported" in findings(report)


@pytest.mark.parametrize(
    ("release", "expected"),
    [
        (GALAXY + 'DGX_OTA_VERSION="7.1.0"\nDGX_OTA_VERSION="7.5.0"\n', "qualified"),
        (GALAXY + 'DGX_OTA_VERSION="7.5.0"\nDGX_OTA_VERSION="8.0.0"\n', "unqualified"),
        (GALAXY + 'DGX_SWBUILD_VERSION="7.6.0"\r\nDGX_PRETTY_NAME="NVIDIA DGX GB300WS"\r\n', "qualified"),
        (GALAXY + 'DGX_SWBUILD_VERSION="7.6.0"\nDGX_PRETTY_NAME="NVIDIA DGX Server"\n', "qualified"),
        (GALAXY + 'DGX_SWBUILD_VERSION="7.5.0-GB300ws-GB200ws"\n', "qualified"),
        (GALAXY + 'DGX_SWBUILD_VERSION="7.5.0"\n', "qualified"),
        (GALAXY + 'DGX_SWBUILD_VERSION="6.0.0"\n', "unqualified"),
        ('DGX_PLATFORM="DGX H100"\nDGX_SWBUILD_VERSION="7.6.0"\n', "unqualified"),
        (Path("os-release"), "unqualified"),
    ],
)
def test_a_station_release_qualifies_by_version_and_never_blocks(tmp_path, release, expected):
    report = probe(tmp_path, with_files("station", {"/etc/dgx-release": release}))
    assert qualification(report, "dgx_station") == qualification(report, "dgx_station_software") == expected
    assert report.status == "supported"
    assert report.has("host.platform.supported")


@pytest.mark.parametrize(
    ("machine", "platform", "status", "finding"),
    [
        (
            replace(MACHINES["station"], pci=("0x20b2",)),
            "dgx_station",
            "unqualified",
            "dgx_station_unqualified",
        ),
        (
            with_files("station", {"/etc/os-release": None}),
            "dgx_station",
            "unknown",
            "dgx_station_inconclusive",
        ),
        (replace(MACHINES["spark"], gpus=()), "dgx_spark", "unqualified", "dgx_spark_unqualified"),
        (replace(MACHINES["n1x"], pci=()), "n1x", "unqualified", "n1x_unqualified"),
        (
            with_files("spark", {"/sys/class/dmi/id/board_name": "P3830"}),
            "dgx_spark",
            None,
            "identity_conflict",
        ),
        (replace(MACHINES["wsl-desktop"], gpus=()), "wsl", "qualified", "wsl_gpu_passthrough_unavailable"),
    ],
)
def test_a_platform_that_falls_short_gets_a_warning(tmp_path, machine, platform, status, finding):
    report = probe(tmp_path, machine)
    assert (report.status, qualification(report, platform)) == ("supported", status)
    assert f"platform.{finding}" in findings(report)


def test_a_marker_that_others_can_write_is_ignored(tmp_path):
    with running(tmp_path, MACHINES["oem-gb10"]) as host:
        host.path("/etc/fastos-release").chmod(0o666)
        report = produce_report(host)
    assert state(report, "platform.dgx_spark") == "absent"
    assert findings(report) == {"platform.marker_untrusted"}


def test_a_pc_named_thor_is_no_jetson(tmp_path):
    report = probe(tmp_path, with_files("rtx-4090", {PRODUCT: "Thor 15"}))
    assert state(report, "platform.jetson") == state(report, "platform.jetpack") == "absent"


def test_a_small_arm_laptop_under_wsl_is_usable_but_constrained(tmp_path):
    report = probe(tmp_path, with_gpu(MACHINES["n1x-wsl"], name="JMJWOA-Generic-GPU"))
    assert report.has("host.platform.wsl_gpu_passthrough")
    assert report.value("host.gpu.compute_constrained") is True


@pytest.mark.parametrize(
    ("files", "total", "available"),
    [
        ({"/proc/self/cgroup": "0::/a\n", "/sys/fs/cgroup/a/memory.max": "max\n"}, 64, 40),
        (
            {
                "/proc/self/cgroup": "0::/a/b\n",
                "/sys/fs/cgroup/a/b/memory.max": f"{32 * GIB}\n",
                "/sys/fs/cgroup/a/memory.max": f"{16 * GIB}\n",
                "/sys/fs/cgroup/a/memory.current": f"{15 * GIB}\n",
                "/sys/fs/cgroup/a/memory.stat": f"active_file {4 * GIB}\ninactive_file {8 * GIB}\n",
            },
            16,
            13,
        ),
        (
            {
                "/proc/self/cgroup": "4:memory:/docker/not-mounted-here\n0::/\n",
                "/sys/fs/cgroup/memory/memory.limit_in_bytes": f"{8 * GIB}\n",
                "/sys/fs/cgroup/memory/memory.usage_in_bytes": f"{7 * GIB}\n",
                "/sys/fs/cgroup/memory/memory.stat": f"inactive_file 0\ntotal_inactive_file {5 * GIB}\n",
            },
            8,
            6,
        ),
    ],
    ids=["unlimited", "v2-parent", "v1-container"],
)
def test_memory_keeps_to_the_tightest_cgroup_and_counts_cache_as_free(tmp_path, files, total, available):
    report = probe(tmp_path, Machine(available=40 * GIB, files=files))
    assert report.value("host.memory.total_bytes") == total * GIB
    assert report.value("host.memory.available_bytes") == available * GIB
