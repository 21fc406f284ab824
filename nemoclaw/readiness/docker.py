"""The Docker daemon that the user's own `docker` would talk to, and what it says of itself."""

import json
import os
import re
import time
from pathlib import Path
from typing import Any, NamedTuple

from nemoclaw.readiness.daemons import get_json
from nemoclaw.readiness.draft import Draft
from nemoclaw.readiness.host import Host
from nemoclaw.readiness.report import Scalar, State

_UNIX = "unix://"


class Docker(NamedTuple):
    installed: bool
    endpoint: str | None = None
    default: bool = False  # neither DOCKER_HOST nor a context redirects it
    problem: str | None = None  # the finding that says why it did not answer
    reason: str = ""
    runtime: str | None = None  # None unless it answered
    facts: tuple[tuple[str, Scalar], ...] = ()
    nvidia_runtime: bool = False
    cdi_dirs: tuple[str, ...] = ()


def read_docker(host: Host) -> Docker:
    installed = bool(host.which("docker"))
    try:
        chosen = _chosen_endpoint(host)
    except ValueError as error:
        return Docker(installed, problem="host.docker.host_invalid", reason=str(error))
    endpoint = chosen or f"{_UNIX}{host.path('/var/run/docker.sock')}"
    socket = endpoint.removeprefix(_UNIX)
    docker = Docker(installed or os.access(socket, os.F_OK), endpoint, default=chosen is None)
    deadline = time.monotonic() + host.deadline_seconds
    try:
        info, version = get_json(socket, "/info", deadline), get_json(socket, "/version", deadline)
        if not info.get("ServerVersion"):
            raise ValueError("its answer names no version")
    except PermissionError:
        problem = "login_needed" if _granted_since_login(host, socket) else "permission_denied"
        return docker._replace(installed=True, problem=f"host.docker.{problem}")
    except (OSError, ValueError) as error:
        problem = "daemon_unreachable" if docker.installed else "unavailable"
        reason = getattr(error, "strerror", None) or str(error)
        return docker._replace(problem=f"host.docker.{problem}", reason=reason)
    runtime = _runtime(info, version)
    return docker._replace(
        runtime=runtime,
        facts=tuple(_facts(host, runtime, info, version).items()),
        nvidia_runtime="nvidia" in (info.get("Runtimes") or ()),
        cdi_dirs=tuple(info.get("CDISpecDirs") or ()),
    )


def describe_docker(draft: Draft, host: Host, docker: Docker) -> None:
    reachable = docker.runtime is not None if docker.endpoint else None
    draft.observe("host.docker.installed", docker.installed)
    draft.observe("host.docker.host_invalid", docker.endpoint is None)
    draft.observe("host.docker.endpoint", docker.endpoint or State.ABSENT)
    draft.observe("host.docker.reachable", reachable)
    draft.capability("host.docker.available", docker.installed)
    draft.capability("host.docker.endpoint_supported", docker.endpoint is not None)
    draft.capability("host.docker.daemon_reachable", reachable)
    if docker.problem:
        product = "Docker Desktop" if host.wsl or host.platform == "darwin" else "Docker Engine"
        draft.find(docker.problem, endpoint=docker.endpoint, reason=docker.reason, product=product)
        return

    facts = dict(docker.facts)
    for name, value in facts.items():
        draft.observe(f"host.docker.{name}", value)
    least = ((facts["cpus"], 4), (facts["memory_bytes"], 8 * 2**30))
    sufficient = not any(isinstance(figure, int) and figure < floor for figure, floor in least)
    draft.capability("host.docker.resources_sufficient", sufficient)
    draft.capability("host.docker.runtime_supported", docker.runtime != "podman")
    # Our engines start no nested containers, so every image store serves, containerd's too.
    draft.capability("host.docker.storage_compatible", True)
    if docker.runtime == "podman":
        draft.find("host.docker.runtime_unsupported", endpoint=docker.endpoint)
    if not sufficient:
        draft.find("host.docker.resources_insufficient")


def _chosen_endpoint(host: Host) -> str | None:
    """The Docker CLI's order: DOCKER_HOST, DOCKER_CONTEXT, the current context. None is the default."""
    source, endpoint = "DOCKER_HOST", host.variable("DOCKER_HOST")
    if not endpoint:
        config = Path(host.variable("DOCKER_CONFIG") or f"{host.home}/.docker")
        context = host.variable("DOCKER_CONTEXT") or _setting(config / "config.json", "currentContext")
        if context in ("", "default"):
            return None
        import hashlib

        meta = config / "contexts/meta" / hashlib.sha256(os.fsencode(context)).hexdigest() / "meta.json"
        source, endpoint = f"the context {context}", _setting(meta, "Endpoints", "docker", "Host")
        if not endpoint:
            raise ValueError(f"{source} does not exist")
    if not endpoint.startswith(f"{_UNIX}/"):
        # The value is not repeated: a URL may hold a password.
        raise ValueError(f"{source} is not an absolute unix:// socket, so it may be another machine")
    return endpoint


def _setting(file: Path, *keys: str) -> str:
    """Empty when it cannot be had: the Docker CLI also carries on without a damaged config file."""
    try:
        value = json.loads(file.read_bytes())
        for key in keys:
            value = value[key]
    except (OSError, ValueError, KeyError, TypeError):
        return ""
    return str(value or "")


def _granted_since_login(host: Host, socket: str) -> bool:
    """Whether the user is listed in the socket's group, which this process nevertheless lacks."""
    try:
        gid = Path(socket).stat().st_gid
    except OSError:
        return False
    members = ",".join(re.findall(rf"(?m)^[^:]*:[^:]*:{gid}:(.+)", host.read("/etc/group")))
    user = host.variable("USER")
    return bool(user) and user in members.split(",") and gid not in os.getgroups()


def _runtime(info: dict[str, Any], version: dict[str, Any]) -> str:
    """Read from named fields: a label or a host name elsewhere in the answer may say anything."""
    if any("Podman" in component.get("Name", "") for component in version.get("Components") or ()):
        return "podman"
    if "Docker Desktop" in info.get("OperatingSystem", ""):
        return "docker-desktop"
    return "colima" if info.get("Name", "").partition("-")[0] == "colima" else "docker"


def _facts(host: Host, runtime: str, info: dict[str, Any], version: dict[str, Any]) -> dict[str, Scalar]:
    snapshotter = "io.containerd.snapshotter.v1" in str(info.get("DriverStatus"))
    security = info.get("SecurityOptions")
    in_a_vm = runtime in ("docker-desktop", "colima") or host.platform == "darwin"
    return {
        "runtime": runtime,
        "version": info["ServerVersion"],
        "api_version": version.get("ApiVersion"),
        "cpus": info.get("NCPU") or None,
        "memory_bytes": info.get("MemTotal") or None,
        "cgroup_version": f"v{info['CgroupVersion']}" if info.get("CgroupVersion") else None,
        "storage_driver": info.get("Driver"),
        "containerd_snapshotter": snapshotter,
        "rootless": None if security is None else "name=rootless" in security,
        "layers_dir": State.ABSENT if in_a_vm else _layers_dir(host, info, snapshotter),
    }


def _layers_dir(host: Host, info: dict[str, Any], snapshotter: bool) -> str | None:
    """The containerd image store ignores Docker's data-root, unless dockerd runs its own containerd."""
    data_root: str | None = info.get("DockerRootDir")
    if not snapshotter:
        return data_root
    if "docker/containerd/" in (info.get("Containerd") or {}).get("Address", ""):
        return data_root and f"{data_root}/containerd"
    top_level = re.split(r"(?m)^\s*\[", host.read("/etc/containerd/config.toml"))[0]
    moved = re.search(r"""(?m)^\s*root\s*=\s*["'](.+?)["']""", top_level)
    return moved[1] if moved else "/var/lib/containerd"
