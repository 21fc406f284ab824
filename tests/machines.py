"""Machines made of files, a stand-in driver and loopback sockets, for the real producer to probe.

probe(tmp_path, MACHINES["spark"])
probe(tmp_path, replace(MACHINES["spark"], memory=None))
probe(tmp_path, with_gpu(MACHINES["rtx-4090"], compute_capability=86))
"""

import socket
import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from unittest import mock

import psutil

from nemoclaw.readiness.producer import Host, produce_report
from tests.standins import nvml
from tests.standins.docker_daemon import Docker, docker_daemon, serve
from tests.standins.nvml import Device, Driver

MIB = 2**20
GIB = 2**30

PRODUCT = "/sys/class/dmi/id/product_name"
MAC_VERSION = "/System/Library/CoreServices/SystemVersion.plist"
TOOLKIT = ("nvidia-ctk", "nvidia-container-runtime-hook")
UBUNTU = 'PRETTY_NAME="Ubuntu 24.04.3 LTS"\nNAME="Ubuntu"\nVERSION_ID="24.04"\nID=ubuntu\n'


@dataclass(frozen=True)
class Machine:
    platform: str = "linux"
    architecture: str = "x86_64"  # as uname spells it
    wsl: bool = False
    memory: int | None = 64 * GIB  # system memory, which is also a unified GPU's; None is unknown
    available: int | None = None  # all of it, unless given
    gpus: tuple[Device, ...] = ()  # without any, no driver is installed
    driver_version: str = "580.65.06"
    driver_faults: dict[str, int] = field(default_factory=dict)
    pci: tuple[str, ...] = ()  # the device ids of NVIDIA display controllers
    docker: Docker | None = field(default_factory=Docker)  # None: no daemon
    programs: tuple[str, ...] = TOOLKIT  # on PATH
    ollama_binary: str | None = None  # each of these three is a version
    ollama_daemon: str | None = None
    windows_ollama: str | None = None
    ollama_bind: str = "0100007F"  # as /proc/net/tcp spells it
    files: dict[str, str | Path | None] = field(default_factory=dict)  # text, a link's target, or no file
    environment: dict[str, str] = field(default_factory=dict)
    deadline_seconds: float = 20.0


def with_gpu(machine, **changes):
    """The machine with its first GPU changed."""
    return replace(machine, gpus=(replace(machine.gpus[0], **changes), *machine.gpus[1:]))


def probe(tmp_path, machine):
    with running(tmp_path, machine) as host:
        return produce_report(host)


@contextmanager
def running(tmp_path, machine):
    """Yields the machine as a Host, with its daemons up."""
    root = Path(tempfile.mkdtemp(prefix="machine-", dir=tmp_path))
    with ExitStack() as stack:
        port, listeners = _start_ollama(stack, machine)
        _write(root, {**_files(machine), "/proc/net/tcp": listeners, **machine.files})
        # The default socket is a link into a short folder, so DOCKER_HOST can stay unset.
        short_root = Path(stack.enter_context(tempfile.TemporaryDirectory()), "root")
        short_root.symlink_to(root)
        if machine.docker:
            daemon = stack.enter_context(docker_daemon(machine.docker.routes()))
            _write(root, {"/var/run/docker.sock": Path(daemon)})
        drivers = root / ("usr/lib/wsl/lib" if machine.wsl else "usr/lib")
        if machine.gpus or machine.driver_faults:
            nvml.install(drivers, Driver(machine.gpus, machine.driver_version, machine.driver_faults))
        if machine.platform == "darwin":  # psutil's own setting; here it reads the tree instead of a Mac
            stack.enter_context(mock.patch.object(psutil, "PROCFS_PATH", str(root / "proc")))
        variables = {"HOME": f"{root}/home", "PATH": f"{root}/usr/bin", "OLLAMA_HOST": f"127.0.0.1:{port}"}
        yield Host(
            root=short_root,
            environment=variables | machine.environment,
            platform=machine.platform,
            machine=machine.architecture,
            kernel_release="6.6.87.2-microsoft-standard-WSL2" if machine.wsl else "6.8.0-generic",
            uid=1000,
            gid=1000,
            nvml_library=str(root / "usr/lib" / nvml.LIBRARY),
            deadline_seconds=machine.deadline_seconds,
        )


def lay_out(root, machine):
    """Its files alone, for a host that has real daemons."""
    _write(root, {**_files(machine), **machine.files})


def _start_ollama(stack, machine):
    """The port that OLLAMA_HOST names, and Linux's table of sockets."""
    version = machine.ollama_daemon or machine.windows_ollama
    if version:
        _, port = stack.enter_context(serve(("127.0.0.1", 0), {"/api/version": {"version": version}}))
    else:
        held = stack.enter_context(socket.socket())  # ours, and not listening
        held.bind(("127.0.0.1", 0))
        _, port = held.getsockname()
    row = f"0: {machine.ollama_bind}:{port:04X} 00000000:0000 0A 0:0 00:0 0 997 0 1\n"
    return port, row if machine.ollama_daemon else ""


def _files(machine):
    files = {"/etc/os-release": UBUNTU, "/sys/bus/pci/devices/0/vendor": "0x8086\n"}
    if machine.memory is not None:
        available = machine.memory if machine.available is None else machine.available
        counters = {"MemTotal": machine.memory, "MemFree": min(available, GIB), "MemAvailable": available}
        counters |= dict.fromkeys(("Buffers", "Cached", "Shmem", "Active", "Inactive"), 0)
        files["/proc/meminfo"] = "".join(
            f"{key}: {-(-count // 1024)} kB\n" for key, count in counters.items()
        )
    for slot, device in enumerate(machine.pci, 1):
        ids = {"vendor": "0x10de", "device": device, "class": "0x030200"}
        files |= {f"/sys/bus/pci/devices/{slot}/{name}": f"{id}\n" for name, id in ids.items()}
    files |= {f"/usr/bin/{program}": "#!/bin/sh\n" for program in machine.programs}
    if machine.ollama_binary:
        files["/usr/bin/ollama"] = f"#!/bin/sh\necho 'Warning: client version is {machine.ollama_binary}'\n"
    return files


def _write(root, files):
    for name, content in files.items():
        path = root / name.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            path.symlink_to(content)
        elif content is not None:
            path.write_text(content)
            path.chmod(0o755 if content.startswith("#!") else 0o644)


GB10 = Device("NVIDIA GB10", None, 121)
GB300 = Device("NVIDIA GB300", 256703 * MIB, 103)
H100 = Device("NVIDIA H100 80GB HBM3", 81559 * MIB, 90)
RTX_4090 = Device("NVIDIA GeForce RTX 4090", 24564 * MIB, 89)
RTX_PRO_6000 = Device("NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition", 97887 * MIB, 120)

_SPARK = Machine(
    architecture="aarch64",
    memory=127600748 * 1024,
    gpus=(GB10,),
    pci=("0x2e12",),
    files={PRODUCT: "NVIDIA_DGX_Spark\n"},
)
_STATION = Machine(
    architecture="aarch64",
    memory=496 * GIB,
    gpus=(GB300,),
    pci=("0x31c3",),
    files={PRODUCT: "NVIDIA DGX Station GB300\n"},
)
_WSL = Machine(
    wsl=True,
    memory=32 * GIB,
    gpus=(Device("NVIDIA GeForce RTX 4080", 16384 * MIB, 89, free=15000 * MIB),),
    docker=Docker("docker-desktop"),
    programs=(),
    files={PRODUCT: "Virtual Machine\n"},
)
_MAC = Machine(
    platform="darwin",
    architecture="arm64",
    docker=None,
    programs=(),
    files={MAC_VERSION: "<key>ProductVersion</key>\n\t<string>15.6</string>"},
)

MACHINES = {
    "spark": _SPARK,
    "spark-64gb": replace(_SPARK, memory=61614325760),
    "oem-gb10": replace(
        _SPARK, files={PRODUCT: "GX10\n", "/etc/fastos-release": 'NAME="DGX SPARK FASTOS"\n'}
    ),
    "station": _STATION,
    "station-two-gpus": replace(_STATION, gpus=(RTX_PRO_6000, GB300)),
    "n1x": replace(
        _SPARK,
        memory=128_000_000_000,
        gpus=(Device("JMJWOA-Generic-GPU", None, 121),),
        pci=("0x2e03",),
        files={PRODUCT: "SKU 1\n", "/etc/fastos-release": 'NAME="N1x FASTOS"\n'},
    ),
    "n1x-wsl": replace(
        _WSL,
        architecture="aarch64",
        memory=64 * GIB,
        gpus=(Device("NVIDIA RTX Spark N1X (6144-core Blackwell RTX GPU)", 51472498688, 121),),
    ),
    "station-wsl": replace(_WSL, architecture="aarch64", memory=248 * GIB, gpus=(GB300,)),
    "jetson": Machine(
        architecture="aarch64",
        available=60000 * MIB,
        gpus=(Device("Orin (nvgpu)", None, 87),),
        driver_version="540.4.0",
        docker=Docker(info={"Runtimes": {"runc": {}, "nvidia": {}}}),
        files={
            "/sys/firmware/devicetree/base/model": "NVIDIA Jetson AGX Orin Developer Kit\0",
            "/etc/nv_tegra_release": "# R36 (release), REVISION: 4.3\n",
        },
    ),
    "wsl-desktop": _WSL,
    "wsl-native": replace(_WSL, docker=Docker(), programs=TOOLKIT),
    "mac-16gb": replace(_MAC, memory=16 * GIB, available=10 * GIB),
    "mac-64gb": replace(_MAC, memory=64 * GIB, available=48000 * MIB),
    "laptop-8gb": Machine(memory=8 * GIB, available=5 * GIB, docker=None, programs=()),
    "rtx-3060": Machine(
        memory=32 * GIB, gpus=(Device("NVIDIA GeForce RTX 3060", 12 * GIB, 86, 11800 * MIB),)
    ),
    "rtx-4090": Machine(gpus=(RTX_4090,)),
    "rtx-4090-loaded": Machine(
        gpus=(replace(RTX_4090, free=4084 * MIB, processes=((4242, 20 * GIB),)),),
        files={"/proc/4242/comm": "python3\n"},
    ),
    "8xh100": Machine(memory=2048 * GIB, gpus=(H100,) * 8),
    "cpu-server": Machine(memory=128 * GIB, programs=()),
}
