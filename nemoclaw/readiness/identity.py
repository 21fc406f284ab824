"""The one classifier: which platform the firmware and the vendor's marker files say that this is."""

import re
import stat
from typing import NamedTuple

from nemoclaw.readiness.host import Host, assignments

FASTOS_RELEASE = "/etc/fastos-release"
DGX_RELEASE = "/etc/dgx-release"
STATION_PLATFORM = "DGX Server for GALAXY-GB300"

_FIRMWARE = {
    "product": "/sys/class/dmi/id/product_name",
    "family": "/sys/class/dmi/id/product_family",
    "board": "/sys/class/dmi/id/board_name",
    "model": "/sys/firmware/devicetree/base/model",
}
_FIRMWARE_KINDS = (
    ("spark", (" dgx spark ",)),
    ("station", (" station gb300 ", " dgx station ", " p3830 ")),
    ("jetson", (" jetson ", " tegra ", " thor ", " orin ", " xavier ")),
)
_FASTOS_KINDS = {"dgx spark fastos": "spark", "n1x fastos": "n1x"}
_TEGRA_FILES = (
    "/etc/nv_tegra_release",
    "/dev/nvhost-gpu",
    "/dev/nvhost-ctrl-gpu",
    "/dev/nvhost-ctrl",
    "/dev/nvmap",
)
_JETPACKS = {"32": 4, "34": 5, "35": 5, "36": 6, "38": 7}


class Marker(NamedTuple):
    state: str  # trusted, untrusted, unreadable or missing
    fields: dict[str, str]


class Identity(NamedTuple):
    kind: str | None  # spark, station, n1x or jetson; None for any other machine
    conflict: bool
    firmware: dict[str, str]
    os_release: dict[str, str]
    markers: dict[str, Marker]
    nvidia_pci: set[str] | None  # the device ids of NVIDIA's display controllers
    jetpack: int | None


def read_identity(host: Host) -> Identity:
    firmware = {key: host.read(path).strip("\0 \t\n")[:256] for key, path in _FIRMWARE.items()}
    markers = {path: _marker(host, path) for path in (FASTOS_RELEASE, DGX_RELEASE)}
    kinds = {kind for text in firmware.values() if (kind := _firmware_kind(host, text))}
    kind = min(kinds) if kinds else _marked_kind(host, markers)
    tegra = re.match(r"# R(\d+)", host.read("/etc/nv_tegra_release"))
    return Identity(
        kind=None if len(kinds) > 1 else kind,
        conflict=len(kinds) > 1,
        firmware=firmware,
        os_release=_os_release(host),
        markers=markers,
        nvidia_pci=_nvidia_pci(host),
        jetpack=_JETPACKS.get(tegra[1]) if tegra else None,
    )


def _firmware_kind(host: Host, text: str) -> str | None:
    words = f" {re.sub('[^a-z0-9]+', ' ', text.lower())} "
    kind = next((kind for kind, names in _FIRMWARE_KINDS if any(name in words for name in names)), None)
    # Thor and Orin are also the names of ordinary PCs.
    return None if kind == "jetson" and host.architecture != "arm64" else kind


def _marked_kind(host: Host, markers: dict[str, Marker]) -> str | None:
    """Other makers' builds of these machines carry their own names in firmware."""
    if kind := _FASTOS_KINDS.get(markers[FASTOS_RELEASE].fields.get("NAME", "").lower()):
        return kind
    if markers[DGX_RELEASE].fields.get("DGX_PLATFORM") == STATION_PLATFORM:
        return "station"
    return "jetson" if any(map(host.exists, _TEGRA_FILES)) else None


def _marker(host: Host, path: str) -> Marker:
    """A marker counts only if nobody but the owner of the file system's root could have written it."""
    try:
        root, file = host.root.stat(), host.path(path).lstat()
    except FileNotFoundError:
        return Marker("missing", {})
    owned = (file.st_uid, file.st_gid) == (root.st_uid, root.st_gid) and not file.st_mode & 0o022
    if not (owned and stat.S_ISREG(file.st_mode) and 0 < file.st_size <= 4096):
        return Marker("untrusted", {})
    text = host.read(path)
    return Marker("trusted" if text else "unreadable", assignments(text))


def _os_release(host: Host) -> dict[str, str]:
    if host.platform != "darwin":
        return assignments(host.read("/etc/os-release") or host.read("/usr/lib/os-release"))
    plist = host.read("/System/Library/CoreServices/SystemVersion.plist")
    version = "".join(re.findall(r"<key>ProductVersion</key>\s*<string>([\d.]+)", plist))
    return {"ID": "macos", "NAME": "macOS", "VERSION_ID": version, "PRETTY_NAME": f"macOS {version}".strip()}


def _nvidia_pci(host: Host) -> set[str] | None:
    devices = host.listing("/sys/bus/pci/devices")
    if devices is None:
        return None
    vendors = {device: host.read(f"{device}/vendor").strip() for device in devices}
    found = {
        host.read(f"{device}/device").strip()
        for device, vendor in vendors.items()
        if vendor == "0x10de" and host.read(f"{device}/class").startswith("0x03")
    }
    return found if found or all(vendors.values()) else None
