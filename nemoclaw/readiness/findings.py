"""Every finding: what it says, its repair, and the capabilities that the repair restores."""

from typing import NamedTuple


class Template(NamedTuple):
    severity: str
    summary: str
    repair: str
    capability_ids: tuple[str, ...] = ()


_TOOLKIT = "host.gpu.container_toolkit_available"
_CDI = "host.gpu.cdi_healthy"
_DRIVER = ("host.gpu.driver_healthy", "host.gpu.nvidia_available")
_DAEMON = (
    "host.docker.daemon_reachable",
    "host.docker.runtime_supported",
    "host.docker.storage_compatible",
    "host.docker.resources_sufficient",
    _TOOLKIT,
    _CDI,
)
_NINFER = ("host.ninfer.usable",)
_GENERIC = "Presets for generic Linux still apply."

FINDINGS = {
    "host.platform.unsupported": Template(
        "blocking",
        "No engine runs on {platform} {architecture}.",
        "Use Linux or WSL on x64 or arm64, or a Mac with Apple silicon.",
        ("host.platform.supported",),
    ),
    "host.platform.identity_conflict": Template(
        "warning",
        "The firmware names more than one platform: {names}. " + _GENERIC,
        "Update the firmware.",
        ("host.platform.identity_consistent",),
    ),
    "host.platform.marker_untrusted": Template(
        "warning",
        "{path} was ignored: it is not a small regular file that only root can write.",
        "Restore it from the system image, owned by root:root with mode 644.",
    ),
    "host.platform.dgx_spark_unqualified": Template(
        "warning",
        "This DGX Spark lacks {missing}. " + _GENERIC,
        "Check that `nvidia-smi` lists the GB10, or reinstall DGX OS.",
        ("host.platform.dgx_spark",),
    ),
    "host.platform.dgx_station_unqualified": Template(
        "warning",
        "This DGX Station lacks {missing}. " + _GENERIC,
        "On a Station GB300, install DGX OS 7.2, 7.4, 7.5 or 7.6, or plain Ubuntu 24.04 with the driver.",
        ("host.platform.dgx_station",),
    ),
    "host.platform.dgx_station_inconclusive": Template(
        "warning",
        "Could not tell whether this DGX Station has {missing}. " + _GENERIC,
        "Make /sys/bus/pci, /etc/os-release and /etc/dgx-release readable, and check `nvidia-smi`.",
        ("host.platform.dgx_station",),
    ),
    "host.platform.n1x_unqualified": Template(
        "warning",
        "This N1x lacks {missing}. " + _GENERIC,
        "Check that `nvidia-smi` lists the GPU, or reinstall the system image.",
        ("host.platform.n1x",),
    ),
    "host.platform.n1x_validation_pending": Template(
        "warning",
        "The N1x is recognised, but the validation of its presets is pending.",
        "If its preset fails, install with `--backend ollama`.",
    ),
    "host.platform.wsl_gpu_passthrough_unavailable": Template(
        "warning",
        "No NVIDIA GPU is passed through to WSL.",
        "If the PC has one, install its driver on Windows (never inside WSL), then run `wsl --shutdown`.",
        ("host.platform.wsl_gpu_passthrough",),
    ),
    "host.gpu.driver_mismatch": Template(
        "blocking",
        "The NVIDIA kernel module and its library differ in version, as they do after a driver update.",
        "Reboot.",
        _DRIVER,
    ),
    "host.gpu.driver_not_loaded": Template(
        "blocking",
        "The NVIDIA driver is installed, but its kernel module is not loaded.",
        "Run `sudo modprobe nvidia`; if that fails, check Secure Boot or reinstall the driver.",
        _DRIVER,
    ),
    "host.gpu.driver_forbidden": Template(
        "blocking",
        "This user may not use the NVIDIA driver ({error}).",
        "Join the group that owns /dev/nvidia*, or restart the container or WSL with GPU access.",
        _DRIVER,
    ),
    "host.gpu.driver_broken": Template(
        "blocking",
        "The NVIDIA driver is there, but NVML does not work ({error}).",
        "Reboot; if `nvidia-smi` still fails, reinstall the driver.",
        _DRIVER,
    ),
    "host.gpu.driver_inconclusive": Template(
        "warning",
        "The NVIDIA driver gave no answer within {seconds:g} s.",
        "Try again; if `nvidia-smi` hangs or crashes too, reboot.",
        _DRIVER,
    ),
    "host.gpu.driver_missing": Template(
        "warning",
        "An NVIDIA GPU is fitted, but there is no driver to use it with.",
        "Install the NVIDIA driver and reboot; in a container, pass the GPU in.",
        ("host.gpu.nvidia_available",),
    ),
    "host.gpu.device_faulty": Template(
        "warning",
        "Faulty, and left unused: {devices}.",
        "Look for Xid errors in `sudo dmesg`, then reset the GPU or reboot.",
    ),
    "host.gpu.device_partitioned": Template(
        "warning",
        "Partitioned by MIG, and left unused: {devices}.",
        "To serve on a whole GPU, run `sudo nvidia-smi -i INDEX -mig 0`.",
    ),
    "host.gpu.devices_omitted": Template(
        "warning",
        "Only the first {listed} of {count} GPUs are reported.",
        "To serve on another, run in a container that is given only that GPU.",
    ),
    "host.gpu.container_toolkit_missing": Template(
        "warning",
        "Containers cannot use the GPU without the NVIDIA Container Toolkit.",
        "Install nvidia-container-toolkit, then run `sudo systemctl restart docker`.",
        (_TOOLKIT,),
    ),
    "host.gpu.nvidia_runtime_missing": Template(
        "warning",
        "Docker has no NVIDIA runtime, which containers need on a Jetson.",
        "Run `sudo nvidia-ctk runtime configure --runtime=docker`, then `sudo systemctl restart docker`.",
        (_TOOLKIT,),
    ),
    "host.gpu.cdi_missing": Template(
        "warning",
        "Docker can reach the GPU only through CDI, and no spec describes nvidia.com/gpu.",
        "Run `sudo nvidia-ctk cdi generate --output={path}`.",
        (_CDI,),
    ),
    "host.gpu.cdi_stale": Template(
        "warning",
        "The CDI spec {spec} is out of date: {reason}.",
        "Run `sudo nvidia-ctk cdi generate --output={path}`.",
        (_CDI,),
    ),
    "host.docker.unavailable": Template(
        "warning",
        "Docker is not installed; engines that run in containers need it.",
        "Install {product}.",
        ("host.docker.available", *_DAEMON),
    ),
    "host.docker.host_invalid": Template(
        "warning",
        "Docker's endpoint cannot be used: {reason}.",
        "Unset DOCKER_HOST and DOCKER_CONTEXT, and run `docker context use default`.",
        ("host.docker.endpoint_supported", *_DAEMON),
    ),
    "host.docker.daemon_unreachable": Template(
        "warning",
        "No Docker daemon answers at {endpoint} ({reason}).",
        "Start Docker Desktop or Colima, or run `sudo systemctl restart docker`.",
        _DAEMON,
    ),
    "host.docker.permission_denied": Template(
        "warning",
        "This user may not open {endpoint}.",
        "Run `sudo usermod -aG docker $USER`, then log out and in again.",
        _DAEMON,
    ),
    "host.docker.login_needed": Template(
        "warning",
        "This user may use {endpoint}, but this login began before that was granted.",
        "Log out and in again.",
        _DAEMON,
    ),
    "host.docker.runtime_unsupported": Template(
        "warning",
        "The daemon at {endpoint} is Podman, which is not supported.",
        "Install Docker Engine, and point DOCKER_HOST at it or unset it.",
        ("host.docker.runtime_supported",),
    ),
    "host.docker.resources_insufficient": Template(
        "warning",
        "Docker has less than 4 processors or 8 GiB of memory.",
        "If it runs in a virtual machine, give that more.",
        ("host.docker.resources_sufficient",),
    ),
    "host.ollama.host_ignored": Template(
        "info",
        "OLLAMA_HOST is not a plain HTTP address on this machine, so it was not contacted.",
        "Unset OLLAMA_HOST to reuse an Ollama that runs here.",
    ),
    "host.ollama.daemon_exposed": Template(
        "warning",
        "The running Ollama listens on {address} and takes no key: anyone who can reach it can use it.",
        "Set OLLAMA_HOST=127.0.0.1 for it (`systemctl cat ollama` shows where), and restart it.",
    ),
    "host.ninfer.unusable": Template(
        "info",
        "{location} {problem}.",
        "Give --engine-path a folder of NInfer, or its release ZIP with the release manifest beside it.",
        _NINFER,
    ),
    "host.ninfer.wrong_architecture": Template(
        "info",
        "This NInfer is built for {built}, and the GPU here is {gpus}.",
        "Give --engine-path the release for {gpus}, if there is one.",
        _NINFER,
    ),
    "host.ninfer.unreachable": Template(
        "info",
        "This NInfer runs on Windows, whose loopback WSL reaches only with mirrored networking.",
        "Put networkingMode=mirrored under [wsl2] in %UserProfile%\\.wslconfig, then run `wsl --shutdown`.",
        _NINFER,
    ),
    "host.probe.inconclusive": Template(
        "warning",
        "Some facts stay unknown: {failures}.",
        "Try again; if it repeats, look for a hung mount or a stuck program.",
    ),
}
