"""The operating system and the platform: what is supported, and what qualifies for its own presets."""

import re

from nemoclaw.readiness.accelerators import name_words, nvidia_usable
from nemoclaw.readiness.docker import Docker
from nemoclaw.readiness.draft import Draft, all_of
from nemoclaw.readiness.gpus import Gpu
from nemoclaw.readiness.host import Host
from nemoclaw.readiness.identity import DGX_RELEASE, STATION_PLATFORM, Identity, Marker
from nemoclaw.readiness.report import State

_NAMES = {"spark": "DGX Spark", "station": "DGX Station", "n1x": "N1x", "jetson": "Jetson"}
_GB300_PCI = {"0x31c2", "0x31c3"}
_STATION_UPDATES = {"7.2.0", "7.4.0", "7.5.0"}
_STATION_BUILDS = r"7\.6\.\d+|7\.5\.0(-GB300ws-GB200ws)?"
_STATION_PARTS = tuple(f"host.platform.dgx_station_{part}" for part in ("hardware", "software", "runtime"))
_WSL_PLATFORMS = {"host.platform.n1x_wsl": "N1X", "host.platform.station_gb300_wsl": "GB300"}

Needs = dict[str, bool | None]


def describe_system(draft: Draft, host: Host) -> None:
    linux = host.platform == "linux" and host.architecture in ("x64", "arm64")
    mac = (host.platform, host.architecture) == ("darwin", "arm64")
    displays = ("DISPLAY", "WAYLAND_DISPLAY", "TERM_PROGRAM")
    draft.observe("host.os.platform", host.platform)
    draft.observe("host.os.architecture", host.architecture)
    draft.observe("host.os.wsl", host.wsl)
    draft.observe("host.session.headless", not any(map(host.variable, displays)))
    draft.observe("host.user.uid", host.uid)
    draft.observe("host.user.gid", host.gid)
    draft.observe("host.user.home", host.home)
    draft.capability("host.platform.linux_supported", linux)
    draft.capability("host.platform.macos_apple_silicon", mac)
    draft.capability("host.platform.supported", linux or mac)
    if not (linux or mac):
        draft.find("host.platform.unsupported", platform=host.platform, architecture=host.architecture)


def describe_platform(draft: Draft, host: Host, identity: Identity, devices: list[Gpu] | None) -> None:
    release = identity.os_release
    draft.observe("host.os.distribution", release.get("ID") or None)
    draft.observe("host.os.version", release.get("VERSION_ID") or None)
    draft.observe("host.os.pretty_name", release.get("PRETTY_NAME") or None)
    draft.observe("host.platform.name", _name(host, identity))
    draft.observe("host.platform.jetpack", identity.jetpack if identity.kind == "jetson" else State.ABSENT)
    draft.capability("host.platform.jetson", identity.kind == "jetson")
    draft.capability("host.platform.identity_consistent", not identity.conflict)
    dgx = identity.markers[DGX_RELEASE].fields
    draft.evidence(
        "host.platform.identity",
        "How the firmware and the vendor's release file name this machine.",
        {
            **identity.firmware,
            "dgxName": dgx.get("DGX_PRETTY_NAME", ""),
            "dgxBuild": dgx.get("DGX_SWBUILD_VERSION", ""),
            "dgxBuildDate": dgx.get("DGX_SWBUILD_DATE", ""),
            "dgxUpdate": dgx.get("DGX_OTA_VERSION", ""),
        },
    )
    if identity.conflict:
        names = ", ".join(filter(None, identity.firmware.values()))
        draft.find("host.platform.identity_conflict", names=names)
    if untrusted := [path for path, marker in identity.markers.items() if marker.state == "untrusted"]:
        draft.find("host.platform.marker_untrusted", path=untrusted[0])

    for id in ("host.platform.dgx_spark", "host.platform.n1x", "host.platform.dgx_station", *_STATION_PARTS):
        draft.capability(id, False)
    needs: Needs = {"arm64": host.architecture == "arm64", "a usable GPU": nvidia_usable(devices)}
    pci = identity.nvidia_pci
    if identity.kind == "spark":
        _qualify_platform(draft, "host.platform.dgx_spark", needs)
    elif identity.kind == "station":
        _qualify_station(draft, identity, needs)
    elif identity.kind == "n1x":
        needs["an NVIDIA PCI device"] = None if pci is None else bool(pci)
        if _qualify_platform(draft, "host.platform.n1x", needs):
            draft.find("host.platform.n1x_validation_pending")


def describe_wsl(draft: Draft, host: Host, devices: list[Gpu] | None, docker: Docker | None) -> None:
    runtime = docker and docker.runtime
    desktop = all_of(host.wsl, None if docker is None else runtime == "docker-desktop")
    native = all_of(host.wsl, None if docker is None else runtime == "docker")
    passthrough = all_of(host.wsl, nvidia_usable(devices))
    draft.capability("host.platform.wsl_docker_desktop", desktop)
    draft.capability("host.platform.wsl_native_docker", native)
    draft.capability("host.platform.wsl_runtime_available", desktop or native)
    draft.capability("host.platform.wsl_gpu_passthrough", passthrough)
    draft.capability("host.ollama.windows_placement", all_of(desktop, docker.default if docker else None))
    if host.wsl:
        draft.qualify("host.platform.wsl", desktop, "host.platform.wsl_docker_desktop")
        if devices == []:
            draft.find("host.platform.wsl_gpu_passthrough_unavailable")
    # Under WSL the firmware says "Virtual Machine", so the GPU's name is all that there is.
    for id, word in _WSL_PLATFORMS.items():
        named = [gpu for gpu in devices or () if word in name_words(gpu.name)]
        draft.capability(id, all_of(host.wsl, None if devices is None else False))
        if host.wsl and named:
            _qualify(draft, id, all_of(host.architecture == "arm64", desktop, nvidia_usable(named)))


def _name(host: Host, identity: Identity) -> str:
    release = identity.os_release
    system = f"{release.get('NAME', host.platform.title())} {release.get('VERSION_ID', '')}".strip()
    return _NAMES.get(identity.kind or "", f"{system} on WSL" if host.wsl else system)


def _qualify(draft: Draft, id: str, qualified: bool | None) -> None:
    draft.capability(id, qualified)
    draft.qualify(id, qualified, id)


def _qualify_platform(draft: Draft, id: str, needs: Needs) -> bool | None:
    qualified = all_of(*needs.values())
    _qualify(draft, id, qualified)
    if qualified is False:
        draft.find(f"{id}_unqualified", missing=_those(needs, False))
    return qualified


def _qualify_station(draft: Draft, identity: Identity, needs: Needs) -> None:
    pci, release = identity.nvidia_pci, identity.os_release
    ubuntu = (release.get("ID"), release.get("VERSION_ID")) == ("ubuntu", "24.04") if release else None
    hardware = None if pci is None else bool(pci & _GB300_PCI)
    software = _known_station_release(identity.markers[DGX_RELEASE])
    for id, qualified in zip(
        _STATION_PARTS, (hardware, software, all_of(ubuntu, *needs.values())), strict=True
    ):
        _qualify(draft, id, qualified)
    needs = {**needs, "a GB300": hardware, "a known DGX release": software, "Ubuntu 24.04": ubuntu}
    if _qualify_platform(draft, "host.platform.dgx_station", needs) is None:
        draft.find("host.platform.dgx_station_inconclusive", missing=_those(needs, None))


def _known_station_release(marker: Marker) -> bool | None:
    """Versions decide. Display names and build dates differ between stock builds of one release."""
    if marker.state != "trusted":
        return {"missing": True, "untrusted": False}.get(marker.state)  # plain Ubuntu has no such file
    if marker.fields.get("DGX_PLATFORM") != STATION_PLATFORM:
        return False
    if update := marker.fields.get("DGX_OTA_VERSION"):
        return update in _STATION_UPDATES
    return bool(re.fullmatch(_STATION_BUILDS, marker.fields.get("DGX_SWBUILD_VERSION", "")))


def _those(needs: Needs, outcome: bool | None) -> str:
    return " and ".join(need for need, met in needs.items() if met is outcome)
