"""A stand-in NVIDIA driver: a shared library that the real pynvml loads, and what it is to answer."""

import functools
import subprocess
import tempfile
import uuid
from dataclasses import dataclass, field
from pathlib import Path

LIBRARY = "libnvidia-ml.so.1"

HANG = -1
CRASH = -2
NOT_SUPPORTED = 3
NO_PERMISSION = 4
DRIVER_NOT_LOADED = 9
GPU_IS_LOST = 15
VERSION_MISMATCH = 18
UNKNOWN = 999


@dataclass(frozen=True)
class Device:
    name: str
    memory: int | None  # bytes; None answers NOT_SUPPORTED, as a GB10 does
    compute_capability: int
    free: int | None = None  # all of it, unless given
    uuid: str | None = None  # made from the index, unless given
    mig: bool = False
    processes: tuple[tuple[int, int], ...] = ()  # pid and bytes held
    # A code for any of: handle, name, uuid, capability, mig, memory, processes.
    faults: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Driver:
    devices: tuple[Device, ...] = ()
    version: str = "580.65.06"
    faults: dict[str, int] = field(default_factory=dict)  # a code for any of: init, driver, count


def install(folder, driver):
    """Puts the library and its answers in a folder, and returns the library. Call again to change them."""
    folder.mkdir(parents=True, exist_ok=True)
    answers = {"init": "", "driver": driver.version, "count": len(driver.devices)}
    lines = [f"{key} {driver.faults.get(key, 0)} {value}" for key, value in answers.items()]
    for index, device in enumerate(driver.devices):
        faults = {"memory": NOT_SUPPORTED if device.memory is None else 0, **device.faults}
        lines += [
            f"{index}.{key} {faults.get(key, 0)} {value}" for key, value in _answers(index, device).items()
        ]
    (folder / "nvml.conf").write_text("\n".join(lines) + "\n", "utf-8", "surrogateescape")
    if not (folder / LIBRARY).exists():
        (folder / LIBRARY).write_bytes(_built())
    return folder / LIBRARY


def environment(folder, driver):
    """The variables that put this driver in front of a subprocess."""
    return {"LD_LIBRARY_PATH": str(install(folder, driver).parent)}


def _answers(index, device):
    total = device.memory or 0
    return {
        "handle": "",
        "name": device.name,
        "uuid": device.uuid or f"GPU-{uuid.UUID(int=index)}",
        "capability": f"{device.compute_capability // 10} {device.compute_capability % 10}",
        "mig": f"{device.mig:d} {device.mig:d}",
        "memory": f"{total} {total if device.free is None else device.free}",
        "processes": " ".join(f"{pid} {held}" for pid, held in device.processes),
    }


@functools.cache
def _built():
    with tempfile.TemporaryDirectory() as folder:
        library, source = Path(folder, LIBRARY), Path(__file__).with_suffix(".c")
        flags = ["-shared", "-fPIC", f"-Wl,-soname,{LIBRARY}"]
        subprocess.run(["gcc", *flags, "-o", library, source, "-ldl"], check=True)
        return library.read_bytes()
