"""The values that a shell offers for an option."""

import click


def preset_ids(context: click.Context, _option: click.Parameter, typed: str) -> list[str]:
    presets = context.obj.catalog.presets.values()
    enabled = (preset.id for preset in presets if preset.spec.selection != "disabled")
    return sorted(id for id in enabled if id.startswith(typed))


def deployment_names(_context: click.Context, _option: click.Parameter, typed: str) -> list[str]:
    from nemoclaw.installer.folders import homes

    return [home.name for home in homes() if home.name.startswith(typed)]
