"""What a preset pins, as cargo for one platform."""

import platform as host
from collections.abc import Iterator

from nemoclaw.errors import Refused
from nemoclaw.installer.bundles.cargo import Cargo, Platform
from nemoclaw.installer.bundles.engines import CondaPackages, ReleaseArchive, Wheels
from nemoclaw.installer.bundles.images import ContainerImage
from nemoclaw.installer.bundles.tags import OllamaModel
from nemoclaw.installer.bundles.weights import PinnedFiles, Revision
from nemoclaw.serving.plan import Image
from nemoclaw.serving.specs import Preset, Recipe

_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def cargo_of(recipe: Recipe, platform: Platform) -> Iterator[Cargo]:
    """The engine's builds come in the order that an install prefers them."""
    backend, model, runtime = recipe.spec.backend, recipe.spec.model, recipe.spec.runtime
    if runtime.conda and _serves(runtime.conda.os, runtime.conda.architectures, platform):
        yield CondaPackages(backend, runtime.conda, platform)
    yield from (
        ReleaseArchive(backend, it) for it in runtime.releases if _serves(it.os, it.architectures, platform)
    )
    if runtime.image:
        yield ContainerImage(
            Image(runtime.image, runtime.image_download_bytes or 0, runtime.image_unpacked_bytes), platform
        )
    yield from (Wheels(name, component, platform) for name, component in runtime.components.items())
    if model.id is None:
        raise Refused(
            "model_unpinned",
            f"The recipe {recipe.id} pins no model, so no import could check one.",
            "Choose another from `nemoclaw presets`.",
        )
    yield (PinnedFiles if model.files else Revision if model.revision else OllamaModel)(model)


def this_platform() -> Platform:
    machine = host.machine().lower()
    return Platform(host.system().lower(), _ARCHITECTURES.get(machine, machine))


def platform_for(preset: Preset, recipe: Recipe) -> Platform:
    """This machine's, as far as the preset allows."""

    required = {
        it.fact.removeprefix("cluster.nodeGroups."): it.value
        for it in preset.spec.requirements.all
        if it.fact
    }
    if required.get("accelerators.vendor") == "apple":
        return Platform("darwin", "arm64")

    def allowed(ours: str, fact: str) -> str:
        value = required.get(f"software.{fact}") or ours
        names = value if isinstance(value, tuple) else (value,)
        return ours if ours in names else str(names[0])

    here, runtime = this_platform(), recipe.spec.runtime
    system = "linux" if runtime.image else allowed(here.os, "osFamily")
    return Platform(system, runtime.architecture or allowed(here.architecture, "architecture"))


def _serves(system: str, architectures: tuple[str, ...], platform: Platform) -> bool:
    return system == platform.os and platform.architecture in architectures
