"""Turns a plan's container into a started one, and runs the short ones that prepare for it."""

import io
import re
import tarfile
import time
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from nemoclaw.errors import Failed
from nemoclaw.installer.containers.daemon import Daemon, Owner
from nemoclaw.installer.steps.step import Progress
from nemoclaw.serving.plan import Container

_LOG = {"type": "json-file", "config": {"max-size": "20m", "max-file": "2"}}
_TOOLKIT = "sudo nvidia-ctk runtime configure --runtime=docker"
_START_FAILURES = (
    (
        r"port is already allocated|address already in use",
        "port_taken",
        "Free the port, or choose another with `nemoclaw install --port PORT`.",
    ),
    (
        r"unsatisfied condition: cuda",
        "driver_too_old",
        "Upgrade the NVIDIA driver, or choose another preset.",
    ),
    (
        r"could not select device driver",
        "gpu_container_failed",
        f"Install the NVIDIA Container Toolkit, run `{_TOOLKIT}`, and restart Docker.",
    ),
    (
        r"bpf_prog_query",
        "gpu_container_failed",
        "For rootless Docker, run `sudo nvidia-ctk config --set nvidia-container-cli.no-cgroups --in-place`.",
    ),
    (
        r"CDI device|lib\w+\.so\.\d+\.\d+",
        "gpu_container_failed",
        "The CDI spec is stale: run `sudo nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml`.",
    ),
    (
        r"libnvidia-ml\.so",
        "gpu_container_failed",
        "Docker cannot load the driver's library, as happens with the snap: install Docker Engine instead.",
    ),
    (
        r"nvidia-container|nvidia-smi|nvml",
        "gpu_container_failed",
        f"Check that nvidia-smi works, run `{_TOOLKIT}`, and restart Docker.",
    ),
    (
        r"error setting rlimit",
        "docker_failed",
        "Raise the hard limits of Docker's service (LimitMEMLOCK=infinity), and restart it.",
    ),
)


def find_ours(daemon: Daemon, owner: Owner, name: str) -> dict[str, Any] | None:
    """Our container of that name. Raises if the name is somebody else's."""
    found = daemon.container(name)
    if found and not owner.owns(found["Config"]["Labels"]):
        raise Failed(
            "container_name_taken",
            f"The container {name}{daemon.place} is not this deployment's, so it is left alone.",
            "Rename or remove it, or install under another --name.",
        )
    return found


def start(
    daemon: Daemon,
    owner: Owner,
    spec: Container,
    labels: Mapping[str, str] = {},
    secrets: Mapping[str, str] = {},
) -> str:
    """Returns its id. It has no restart policy, and one that cannot start is not left behind."""
    variables = {use.variable: secrets[use.handle] for use in spec.secrets if use.variable}
    files = {PurePosixPath(use.file): secrets[use.handle] for use in spec.secrets if use.file}
    with daemon.api() as api:
        for volume in spec.volumes:
            api.create_volume(volume, labels=owner.labels)
        container: str = api.create_container(
            daemon.runnable(spec.image),
            list(spec.command),
            name=owner.name(spec.name),
            entrypoint=list(spec.entrypoint) if spec.entrypoint else None,
            environment=spec.environment | variables,
            user=spec.user,
            labels=owner.labels | dict(labels),
            ports=[spec.container_port] if spec.container_port else None,
            # An unnamed volume takes a file even under a read-only root, and needs no path on the node.
            volumes=sorted({str(path.parent) for path in files}),
            healthcheck={"test": ["NONE"]},  # an image's own asks a port that we may not use
            host_config=api.create_host_config(**_host_config(spec)),
            use_config_proxy=False,
        )["Id"]
    try:
        with daemon.api() as api:
            for path, secret in files.items():
                api.put_archive(container, str(path.parent), _archive(path.name, secret.encode()))
            api.start(container)
    except Failed as error:
        daemon.remove(container)
        for pattern, code, hint in _START_FAILURES:
            if re.search(pattern, error.message):
                raise Failed(code, f"{spec.name} could not start. {error.message}", hint) from error
        raise
    return container


def run_once(
    daemon: Daemon, owner: Owner, spec: Container, progress: Progress, seconds: float
) -> tuple[bool, str]:
    """Whether it ended well within `seconds`, and what it printed."""
    if leftover := find_ours(daemon, owner, owner.name(spec.name)):
        daemon.remove(leftover["Id"])
    container, began = start(daemon, owner, spec), time.monotonic()
    try:
        while (found := daemon.container(container)) and found["State"]["Running"]:
            if (waited := time.monotonic() - began) > seconds:
                return False, f"It did not end within {seconds:.0f} s."
            progress.sleep(min(0.02 + waited / 20, 0.5))
        return bool(found and found["State"]["ExitCode"] == 0), daemon.log(container, tail=200)
    finally:
        daemon.remove(container)


def _host_config(spec: Container) -> dict[str, Any]:
    from docker.types import DeviceRequest, Mount, Ulimit

    gpus = DeviceRequest(
        driver="nvidia", device_ids=list(spec.gpus), capabilities=[["gpu", "compute", "utility"]]
    )
    if spec.gpu_interface == "cdi":
        gpus = DeviceRequest(driver="cdi", device_ids=[f"nvidia.com/gpu={uuid}" for uuid in spec.gpus])
    return {
        "init": True,
        "log_config": _LOG,
        "network_mode": spec.network,
        # With no address, Docker publishes on every interface and past the firewall.
        "port_bindings": {spec.container_port: ("127.0.0.1", spec.port)} if spec.container_port else None,
        # A mount, unlike a bind, never has Docker make a missing folder as root.
        "mounts": [
            *(Mount(it.target, it.source, "bind", read_only=not it.writable) for it in spec.mounts),
            *(Mount(target, volume) for volume, target in spec.volumes.items()),
        ],
        "tmpfs": spec.tmpfs,
        "device_requests": [gpus] if spec.gpus else None,
        "devices": list(spec.devices),
        "ipc_mode": "host" if spec.host_ipc else None,
        "shm_size": spec.shm_bytes,
        "mem_limit": spec.memory_bytes,
        "memswap_limit": spec.memory_bytes,
        "pids_limit": spec.pids_limit,
        "ulimits": [Ulimit(name=name, soft=value, hard=value) for name, value in spec.ulimits.items()],
        "read_only": spec.hardened,
        "cap_drop": ["ALL"] if spec.hardened else None,
        "security_opt": ["no-new-privileges"] if spec.hardened else None,
    }


def _archive(name: str, content: bytes) -> bytes:
    packed, entry = io.BytesIO(), tarfile.TarInfo(name)
    entry.size, entry.mode = len(content), 0o444
    with tarfile.open(fileobj=packed, mode="w") as archive:
        archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()
