"""Every stable readiness id: its meaning, type, freshness, and whether presets may select on it."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

Kind = Literal["observation", "capability", "qualification"]
ValueType = Literal["string", "number", "bytes", "boolean", "version"]

# How long a reading holds, in seconds from the end of collection.
LIVE = 30.0  # other programs change it
SETUP = 300.0  # an administrator changes it
FIXED = 3600.0  # it takes a reboot to change it


class Entity(NamedTuple):
    id: str
    kind: Kind
    label: str  # completes "needs ..."
    type: ValueType | None = None
    selectable: bool = True
    max_age_seconds: float = LIVE
    repairable: bool = False  # it can fail for no other reason than a setup that a user can mend
    consumable: bool = False  # a running deployment lowers it


def _observation(id: str, label: str, type: ValueType, age: float, **flags: bool) -> Entity:
    return Entity(f"host.{id}", "observation", label, type, max_age_seconds=age, **flags)


def _diagnostic(id: str, label: str, type: ValueType, age: float, **flags: bool) -> Entity:
    return _observation(id, label, type, age, selectable=False, **flags)


def _capability(id: str, label: str, age: float, **flags: bool) -> Entity:
    return Entity(f"host.{id}", "capability", label, None, max_age_seconds=age, **flags)


def _platform(id: str, label: str, age: float, **flags: bool) -> tuple[Entity, Entity]:
    """A platform is a qualification where it is detected, and a capability everywhere."""
    qualification = Entity(f"host.platform.{id}", "qualification", label, None, max_age_seconds=age, **flags)
    return _capability(f"platform.{id}", label, age, **flags), qualification


_ALL = (
    _observation("os.platform", "an operating system", "string", FIXED),
    _observation("os.architecture", "a processor architecture", "string", FIXED),
    _observation("os.wsl", "WSL", "boolean", FIXED),
    _observation("os.distribution", "an OS distribution", "string", FIXED),
    _observation("os.version", "an OS release", "string", FIXED),
    _observation("os.pretty_name", "an OS name", "string", FIXED),
    _diagnostic("session.headless", "a session without a display", "boolean", FIXED),
    _observation("platform.name", "a platform name", "string", FIXED),
    _observation("platform.jetpack", "JetPack", "number", FIXED),
    _observation("user.uid", "a user id", "number", FIXED),
    _observation("user.gid", "a group id", "number", FIXED),
    _diagnostic("user.home", "a home folder", "string", FIXED),
    _observation("memory.total_bytes", "system memory", "bytes", SETUP),
    _observation("memory.available_bytes", "available system memory", "bytes", LIVE, consumable=True),
    _diagnostic("docker.installed", "Docker", "boolean", SETUP, repairable=True),
    _diagnostic("docker.reachable", "a reachable Docker daemon", "boolean", LIVE, repairable=True),
    _diagnostic("docker.host_invalid", "a Docker endpoint that is no local socket", "boolean", SETUP),
    _observation("docker.endpoint", "a local Docker endpoint", "string", SETUP, repairable=True),
    _observation("docker.runtime", "a container runtime", "string", SETUP, repairable=True),
    _observation("docker.version", "a Docker version", "version", SETUP, repairable=True),
    _observation("docker.api_version", "a Docker API version", "version", SETUP, repairable=True),
    _diagnostic("docker.cpus", "processors for Docker", "number", SETUP),
    _observation("docker.memory_bytes", "memory for Docker", "bytes", SETUP),
    _diagnostic("docker.cgroup_version", "a cgroup version", "string", SETUP),
    _diagnostic("docker.storage_driver", "a Docker storage driver", "string", SETUP),
    _diagnostic("docker.containerd_snapshotter", "the containerd image store", "boolean", SETUP),
    _diagnostic("docker.layers_dir", "a folder for image layers", "string", SETUP),
    _observation("docker.rootless", "rootless Docker", "boolean", SETUP),
    _diagnostic("gpu.nvidia", "an NVIDIA GPU", "boolean", SETUP),
    _observation("gpu.count", "a number of GPUs", "number", SETUP),
    _observation("gpu.driver_version", "an NVIDIA driver", "version", SETUP),
    # A model runs on one device, so presets must not select on a sum.
    _diagnostic("gpu.memory_total_bytes", "memory over all GPUs", "bytes", SETUP),
    _diagnostic("gpu.memory_available_bytes", "free memory over all GPUs", "bytes", LIVE, consumable=True),
    _observation("gpu.memory_per_device_bytes", "memory on the smallest GPU", "bytes", SETUP),
    _observation("gpu.unified_memory", "unified memory", "boolean", SETUP),
    _observation("gpu.compute_constrained", "a compute-constrained GPU", "boolean", SETUP),
    _diagnostic("gpu.container_toolkit", "the NVIDIA Container Toolkit", "boolean", SETUP, repairable=True),
    _diagnostic("gpu.nvidia_runtime", "Docker's NVIDIA runtime", "boolean", SETUP, repairable=True),
    _diagnostic("gpu.cdi", "a current CDI spec", "boolean", SETUP, repairable=True),
    _diagnostic("gpu.cdi_stale", "a stale CDI spec", "boolean", SETUP),
    _observation("gpu.cdi_device", "GPU access through CDI alone", "boolean", SETUP),
    _diagnostic("ollama.binary", "an installed Ollama", "string", SETUP),
    _observation("ollama.binary_version", "an installed Ollama version", "version", SETUP),
    _observation("ollama.daemon_url", "a running Ollama", "string", LIVE),
    _observation("ollama.daemon_version", "a running Ollama version", "version", LIVE),
    _diagnostic("ollama.daemon_bind", "an address that Ollama listens on", "string", LIVE),
    _diagnostic("ollama.daemon_uid", "an owner of the running Ollama", "number", LIVE),
    _observation("ollama.windows_daemon_url", "Ollama running on Windows", "string", LIVE),
    _observation("ollama.windows_daemon_version", "a Windows Ollama version", "version", LIVE),
    _diagnostic("ninfer.location", "a place where NInfer is", "string", SETUP),
    _diagnostic("ninfer.server", "an NInfer server program", "string", SETUP),
    _observation("ninfer.version", "an NInfer version", "version", SETUP, repairable=True),
    _observation("ninfer.cuda_architecture", "an NInfer build", "string", SETUP, repairable=True),
    _diagnostic("ninfer.archive_sha256", "an NInfer release ZIP", "string", SETUP),
    _observation("ninfer.channel", "an NInfer release channel", "string", SETUP),
    _diagnostic("ninfer.kv_formats", "NInfer's KV formats", "string", SETUP),
    _diagnostic("ninfer.speculation", "NInfer's kinds of speculation", "string", SETUP),
    _diagnostic("toolchain.conda", "micromamba, mamba or conda", "string", SETUP),
    _capability("docker.available", "Docker", SETUP, repairable=True),
    _capability("docker.endpoint_supported", "a local Docker endpoint", SETUP, repairable=True),
    _capability("docker.daemon_reachable", "a reachable Docker daemon", LIVE, repairable=True),
    _capability("docker.runtime_supported", "a supported container runtime", SETUP, repairable=True),
    _capability("docker.storage_compatible", "Docker image storage", SETUP, repairable=True),
    _capability("docker.resources_sufficient", "4 processors and 8 GiB for Docker", SETUP, selectable=False),
    _capability("gpu.driver_healthy", "a working GPU driver", SETUP),
    _capability("gpu.nvidia_available", "a usable NVIDIA GPU", LIVE),
    _capability("gpu.container_toolkit_available", "the NVIDIA Container Toolkit", SETUP, repairable=True),
    _capability("gpu.cdi_healthy", "a current CDI spec", SETUP, repairable=True),
    _capability("ninfer.usable", "a usable NInfer, on PATH or at --engine-path", SETUP, repairable=True),
    _capability("ninfer.chat_completions", "an NInfer with /v1/chat/completions", SETUP),
    _capability("ninfer.responses", "an NInfer with /v1/responses", SETUP),
    _capability("ninfer.messages", "an NInfer with /v1/messages", SETUP),
    _capability("ninfer.vision", "an NInfer with vision", SETUP),
    _capability("ninfer.structured_output", "an NInfer with structured output", SETUP),
    _capability("ninfer.native_nvfp4_weights", "an NInfer with native NVFP4 weights", SETUP),
    _capability("ollama.windows_placement", "WSL with Docker Desktop as its default Docker", SETUP),
    _capability("platform.supported", "a supported operating system and architecture", FIXED),
    _capability("platform.linux_supported", "Linux on x64 or arm64", FIXED),
    _capability("platform.macos_apple_silicon", "a Mac with Apple silicon", FIXED),
    _capability("platform.jetson", "a Jetson", FIXED),
    _capability("platform.identity_consistent", "firmware that names one platform", FIXED, selectable=False),
    _capability("platform.wsl_docker_desktop", "WSL with Docker Desktop", SETUP),
    _capability("platform.wsl_native_docker", "WSL with its own Docker Engine", SETUP),
    _capability("platform.wsl_runtime_available", "WSL with Docker", SETUP),
    _capability("platform.wsl_gpu_passthrough", "a GPU passed through to WSL", SETUP),
    Entity("host.platform.wsl", "qualification", "WSL with Docker Desktop", None, False, SETUP),
    *_platform("dgx_spark", "a DGX Spark", SETUP),
    *_platform("dgx_station", "a DGX Station GB300", SETUP),
    *_platform("dgx_station_hardware", "DGX Station GB300 hardware", FIXED, selectable=False),
    *_platform("dgx_station_software", "a known DGX Station release", FIXED, selectable=False),
    *_platform("dgx_station_runtime", "Ubuntu 24.04 with a usable GPU", SETUP, selectable=False),
    *_platform("n1x", "an N1x", SETUP),
    *_platform("n1x_wsl", "an N1x under WSL with Docker Desktop", SETUP),
    *_platform("station_gb300_wsl", "a DGX Station GB300 under WSL with Docker Desktop", SETUP),
)

ENTITIES: Mapping[tuple[str, str], Entity] = {(entity.kind, entity.id): entity for entity in _ALL}
