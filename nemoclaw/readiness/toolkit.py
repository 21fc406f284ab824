"""Whether Docker can hand the GPU to a container: the NVIDIA Container Toolkit and its CDI spec."""

import os
import re
from typing import NamedTuple

from nemoclaw.readiness.docker import Docker
from nemoclaw.readiness.draft import Draft
from nemoclaw.readiness.host import Host

# dockerd finds the hook on its own PATH, not the user's.
_SYSTEM_PATH = ("/usr/bin", "/usr/local/bin")
# A peer has no YAML reader. These two match the flat entries that nvidia-ctk writes, as YAML or as JSON.
_ENTRY_START = r"(?m)^[ \t]*- |[{}]"
_PAIR = r"""\b(kind|hostPath|path|major|minor)"?:[ \t]*["']?([^\s"',]+)"""


class Toolkit(NamedTuple):
    hook: bool
    ctk: bool
    spec: str | None  # the CDI spec in force
    stale: str | None  # what is wrong with it


def read_toolkit(host: Host, docker: Docker) -> Toolkit:
    spec, entries = None, []
    for folder in docker.cdi_dirs:  # a later folder overrides an earlier one
        for path in host.listing(folder) or ():
            text = host.read(path) if path.endswith((".yaml", ".yml", ".json")) else ""
            found = [dict(re.findall(_PAIR, entry)) for entry in re.split(_ENTRY_START, text)]
            if any(entry.get("kind") == "nvidia.com/gpu" for entry in found):
                spec, entries = path, found
    return Toolkit(
        hook=bool(host.which("nvidia-container-runtime-hook", *_SYSTEM_PATH)),
        ctk=bool(host.which("nvidia-ctk", *_SYSTEM_PATH)),
        spec=spec,
        stale=next(filter(None, (_staleness(host, entry) for entry in entries)), None),
    )


def describe_toolkit(
    draft: Draft, docker: Docker, toolkit: Toolkit, *, has_gpu: bool, jetson: bool, wsl: bool
) -> None:
    answered = docker.runtime is not None
    # Docker Desktop brings its own toolkit, inside its virtual machine.
    applies = has_gpu and docker.runtime != "docker-desktop"
    cdi_applies = applies and not jetson
    spec, stale = (toolkit.spec, toolkit.stale) if cdi_applies else (None, None)
    # Where the hook is installed, Docker needs no spec.
    cdi_alone = cdi_applies and not toolkit.hook and bool(docker.cdi_dirs) and bool(spec or toolkit.ctk)

    available: bool | None
    if not applies or cdi_alone:
        available = True
    elif jetson:
        available = docker.nvidia_runtime if answered else None
    else:
        # A daemon that is down may yet turn out to use CDI, or to be Docker Desktop.
        available = toolkit.hook or (None if not answered and (toolkit.ctk or wsl) else False)
    draft.observe("host.gpu.container_toolkit", toolkit.hook or toolkit.ctk)
    draft.capability("host.gpu.container_toolkit_available", available)
    if available is False:
        draft.find("host.gpu.nvidia_runtime_missing" if jetson else "host.gpu.container_toolkit_missing")

    if answered:
        draft.observe("host.gpu.nvidia_runtime", docker.nvidia_runtime)
    elif cdi_applies:
        return  # only the daemon knows where its specs are
    current, missing = bool(spec) and not stale, cdi_alone and not spec
    draft.observe("host.gpu.cdi", current)
    draft.observe("host.gpu.cdi_stale", bool(stale))
    draft.observe("host.gpu.cdi_device", cdi_alone and current)
    draft.capability("host.gpu.cdi_healthy", not stale and not missing)
    if spec and stale:
        draft.find("host.gpu.cdi_stale", spec=spec, reason=stale, path=_quoted(spec))
    if missing:
        draft.find("host.gpu.cdi_missing", path=_quoted(f"{docker.cdi_dirs[0]}/nvidia.yaml"))


def _staleness(host: Host, entry: dict[str, str]) -> str | None:
    path = entry.get("hostPath") or entry.get("path", "")
    if not path.startswith("/"):
        return None
    try:
        device = host.path(path).stat().st_rdev
    except FileNotFoundError:
        # The driver makes some device nodes only on first use.
        return None if path.startswith("/dev/") else f"it names {path}, which is gone"
    except OSError:
        return None
    live = f"{os.major(device)}:{os.minor(device)}"
    stated = f"{entry['major']}:{entry.get('minor', 0)}" if "major" in entry else live
    return None if stated == live else f"{path} is now device {live}, not {stated}"


def _quoted(path: str) -> str:
    import shlex

    return shlex.quote(path)
