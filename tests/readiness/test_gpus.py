"""GPUs through the real binding: each on its own, whatever the driver does to the others."""

from dataclasses import replace

import pytest

from nemoclaw.readiness.gpus import Gpu, gpus
from nemoclaw.readiness.reading import read_report
from tests.machines import GIB, H100, MACHINES, MIB, RTX_4090, Machine, probe, with_gpu
from tests.readiness.support import findings, state
from tests.standins import nvml

PAIR = Machine(gpus=(RTX_4090, H100), deadline_seconds=2)


def test_unlike_gpus_are_listed_and_never_summed(tmp_path):
    report = probe(tmp_path, MACHINES["station-two-gpus"])
    uuid, memory = "GPU-00000000-0000-0000-0000-000000000001", 256703 * MIB
    assert gpus(report)[1] == Gpu(1, uuid, "NVIDIA GB300", "nvidia", memory, memory, False, 103)
    assert report.value("host.gpu.memory_per_device_bytes") == 97887 * MIB
    assert state(report, "gpu.memory_total_bytes") == "unknown"


@pytest.mark.parametrize(
    "machine",
    [
        *(MACHINES[name] for name in ("spark", "n1x", "jetson", "mac-16gb")),
        with_gpu(MACHINES["spark"], memory=0),
        with_gpu(MACHINES["spark"], memory=64 * GIB, free=GIB),
        replace(MACHINES["spark"], files={}),
        replace(MACHINES["jetson"], gpus=()),
    ],
)
def test_a_unified_gpu_has_the_systems_memory(tmp_path, machine):
    (gpu,) = gpus(probe(tmp_path, replace(machine, memory=64 * GIB, available=50 * GIB)))
    assert (gpu.unified, gpu.memory_total, gpu.memory_available, gpu.usable) == (
        True,
        64 * GIB,
        50 * GIB,
        True,
    )
    assert gpu.vendor == ("apple" if machine.platform == "darwin" else "nvidia")


def test_under_wsl_a_unified_gpu_has_what_windows_grants_it(tmp_path):
    (gpu,) = gpus(probe(tmp_path, MACHINES["n1x-wsl"]))
    assert (gpu.unified, gpu.memory_total) == (True, 51472498688)


def test_busy_memory_names_its_holder(tmp_path):
    (gpu,) = gpus(probe(tmp_path, MACHINES["rtx-4090-loaded"]))
    assert (gpu.memory_available, gpu.holders) == (4084 * MIB, "python3 (pid 4242, 21.5 GB)")


@pytest.mark.parametrize(
    ("changes", "lost"),
    [
        ({"faults": {"memory": nvml.NOT_SUPPORTED}}, {"memory_total", "memory_available", "unified"}),
        ({"faults": {"uuid": nvml.UNKNOWN}}, {"uuid"}),
        ({"faults": {"capability": nvml.NO_PERMISSION}}, {"compute_capability"}),
        ({"faults": {"mig": nvml.NOT_SUPPORTED, "processes": nvml.HANG}}, set()),
        ({"name": "\udcf8\udc95"}, {"name"}),
    ],
)
def test_a_failing_field_loses_only_itself(tmp_path, changes, lost):
    first, second = gpus(probe(tmp_path, PAIR))
    report = probe(tmp_path, with_gpu(PAIR, **changes))
    assert gpus(report) == (replace(first, **dict.fromkeys(lost)), second)
    assert not findings(report)


@pytest.mark.parametrize(
    ("changes", "finding"),
    [
        ({"faults": {"handle": nvml.UNKNOWN}}, "gpu.device_faulty"),
        ({"faults": {"memory": nvml.GPU_IS_LOST}}, "gpu.device_faulty"),
        ({"faults": {"handle": nvml.HANG}}, "gpu.device_faulty"),
        ({"mig": True}, "gpu.device_partitioned"),
    ],
)
def test_an_unusable_gpu_leaves_the_others_usable(tmp_path, changes, finding):
    report = probe(tmp_path, with_gpu(PAIR, **changes))
    assert [gpu.usable for gpu in gpus(report)] == [False, True]
    assert gpus(report)[1].memory_total == H100.memory
    assert (report.status, findings(report)) == ("supported", {finding})


@pytest.mark.parametrize(
    ("code", "status", "finding"),
    [
        (nvml.VERSION_MISMATCH, "incompatible", "gpu.driver_mismatch"),
        (nvml.DRIVER_NOT_LOADED, "incompatible", "gpu.driver_not_loaded"),
        (nvml.NO_PERMISSION, "incompatible", "gpu.driver_forbidden"),
        (nvml.UNKNOWN, "incompatible", "gpu.driver_broken"),
        (nvml.HANG, "inconclusive", "gpu.driver_inconclusive"),
        (nvml.CRASH, "inconclusive", "gpu.driver_inconclusive"),
    ],
)
def test_a_broken_driver_is_never_taken_for_no_gpu(tmp_path, code, status, finding):
    report = probe(tmp_path, replace(PAIR, pci=("0x2684",), driver_faults={"init": code}))
    assert (report.status, findings(report)) == (status, {finding})
    assert state(report, "gpu.count") == state(report, "gpu.nvidia_available") == "unknown"
    assert report.has("host.docker.daemon_reachable")


@pytest.mark.parametrize(
    ("machine", "expected"),
    [
        (Machine(docker=None), {"docker.unavailable"}),
        (Machine(pci=("0x2684",)), {"gpu.driver_missing"}),
        (Machine(driver_faults={"init": nvml.DRIVER_NOT_LOADED}), set()),
    ],
    ids=["bare", "gpu-without-driver", "library-without-gpu"],
)
def test_no_driver_is_a_supported_machine_without_gpus(tmp_path, machine, expected):
    report = probe(tmp_path, machine)
    assert (report.status, report.value("host.gpu.count"), gpus(report)) == ("supported", 0, ())
    assert findings(report) == expected


def test_a_loaded_driver_without_its_library_blocks(tmp_path):
    report = probe(tmp_path, Machine(files={"/dev/nvidiactl": ""}))
    assert (report.status, findings(report)) == ("incompatible", {"gpu.driver_broken"})


@pytest.mark.parametrize(
    ("count", "listed", "expected"), [(16, 16, set()), (24, 20, {"gpu.devices_omitted"})]
)
def test_many_busy_gpus_fit_the_wire_format(tmp_path, count, listed, expected):
    report = probe(tmp_path, Machine(gpus=(replace(H100, processes=((7, GIB),)),) * count))
    assert [gpu.index for gpu in gpus(read_report(report.to_json()))] == list(range(listed))
    assert findings(report) == expected


@pytest.mark.parametrize(
    ("name", "count", "available"), [("rtx-4090", 1, RTX_4090.memory), ("8xh100", 8, None)]
)
def test_a_report_without_devices_gives_what_its_totals_tell(tmp_path, name, count, available):
    report = probe(tmp_path, MACHINES[name])
    report = replace(report, observations=tuple(o for o in report.observations if ".device." not in o.id))
    known = {"memory_total": MACHINES[name].gpus[0].memory, "memory_available": available, "unified": False}
    assert gpus(report) == tuple(Gpu(index, **known) for index in range(count))
