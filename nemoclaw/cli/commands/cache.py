"""`nemoclaw cache`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nemoclaw.cli import screen
from nemoclaw.cli.completing import preset_ids
from nemoclaw.cli.network import limit_option
from nemoclaw.cli.progress import drawing
from nemoclaw.cli.session import Session, ask, command_of, interactive, name_option, naming, yes_option
from nemoclaw.installer import cache, lifecycle
from nemoclaw.installer.downloads.watch import RateLimit
from nemoclaw.installer.folders import homes
from nemoclaw.installer.loop import Run
from nemoclaw.units import size

if TYPE_CHECKING:
    from nemoclaw.installer.bundles.carrying import Carried

_PLATFORMS = ("linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64")
_no_question = click.option(
    "--yes", "-y", is_flag=True, expose_value=False, help="Not needed: nothing is asked."
)
_ROLES = {
    "current": "{}",
    "pending": "the unfinished install of {}",
    "rollback": "a rollback of {}",
    "unknown": "{}, perhaps",
    "other": "something else of yours",
}


@click.group("cache", invoke_without_command=True)
@click.option("--json", is_flag=True, expose_value=False, help="Print JSON only.")
@click.pass_context
def command(context: click.Context) -> None:
    """List what nemoclaw has fetched, free the disk, or carry a preset to a machine with no internet."""
    if context.invoked_subcommand is None:
        context.invoke(command.commands["list"])


def show(session: Session) -> None:
    """Show each download, its size and its users (the default)."""
    items = _present(cache.inventory())
    total = _total([item for item in items if not item.inside])
    unused = _total([item for item in items if not item.uses])
    if session.json:
        screen.print_json({"items": _as_json(items), "totalBytes": total, "unusedBytes": unused})
    elif not items:
        screen.say("nemoclaw holds no downloads.")
    else:
        _draw(items)
        advice = f"; `nemoclaw cache prune` frees {size(unused)}" if unused else ""
        screen.paragraph(f"{size(total)} in all{advice}.")


@yes_option
def prune(session: Session, yes: bool) -> None:
    """Remove what no deployment or rollback needs, after showing it.

    Partial downloads go too, and so does what was imported and is not installed yet.
    Whatever was there before nemoclaw stays.
    """
    for home in homes():
        lifecycle.require_idle(home)
    unused = [item for item in cache.inventory() if not item.uses]
    shown = _present(unused)
    if shown and (not session.json or (not yes and interactive())):
        _draw(shown, err=session.json)
    if shown and not yes:
        ask("Remove them?", "`nemoclaw cache` shows all that is held.")
    session.after_interrupt = "Run the command again to finish."
    cache.prune(unused)
    if session.json:
        screen.print_json({"removed": _as_json(shown), "freedBytes": _total(shown)})
    else:
        screen.say(f"Freed {size(_total(shown))}." if shown else "There is nothing to prune.")


@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--preset", required=True, metavar="ID", shell_complete=preset_ids, help="The preset to carry.")
@click.option(
    "--platform",
    type=click.Choice(_PLATFORMS, case_sensitive=False),
    metavar="OS/ARCH",
    help="The other machine's, such as linux/arm64 (default: the preset's, else this one's).",
)
@click.option("--no-engine", is_flag=True, help="Leave out Ollama, for a machine that has it.")
@limit_option
@_no_question
def export(
    session: Session,
    folder: Path,
    preset: str,
    platform: str | None,
    no_engine: bool,
    limit: RateLimit | None,
) -> None:
    """Write all that a preset needs into DIR, fetching what is not here.

    The preset need not fit this machine. One folder may hold several presets.
    """
    from nemoclaw.installer.bundles import carrying, contents
    from nemoclaw.installer.bundles.cargo import Platform
    from nemoclaw.serving.candidates import find_preset

    catalog = session.catalog
    chosen = find_preset(catalog, preset.strip())
    target = (
        Platform(*platform.split("/"))
        if platform
        else contents.platform_for(chosen, catalog.recipe_of(chosen))
    )
    session.after_interrupt = "Run the command again to go on; nothing is lost."
    with drawing(session) as emit:
        carried = carrying.export(catalog, chosen, target, not no_engine, folder, Run(emit, limit))
    _report(
        session, carried, f"Copy {folder} to the other machine, and run `nemoclaw cache import DIR` there."
    )


@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@name_option
@_no_question
def take(session: Session, folder: Path, name: str) -> None:
    """Check a bundle against the packaged pins, then take it in."""
    from nemoclaw.installer.bundles import carrying

    home = session.home(name)
    session.after_interrupt = "Run the command again to finish."
    with drawing(session) as emit:
        carried = carrying.import_(session.catalog, folder, home, Run(emit))
    _report(
        session,
        carried,
        naming(f"Run `nemoclaw install --offline --preset {carried.presets[0]}`.", home.name),
    )


def _report(session: Session, carried: "Carried", then: str) -> None:
    if session.json:
        screen.print_json({"event": "result", "bundle": carried})
        return
    screen.say()
    screen.rows(("Preset", f"{preset} · {carried.platform}") for preset in carried.presets)
    screen.rows((size(count), title) for title, count in carried.artifacts.items())
    screen.rows([*(("Note", notice) for notice in carried.notices), ("Next", then)])


def _present(items: Sequence[cache.Item]) -> list[cache.Item]:
    return [item for item in items if item.bytes != 0]


def _total(items: Sequence[cache.Item]) -> int:
    return sum(item.bytes or 0 for item in items)


def _as_json(items: Sequence[cache.Item]) -> list[dict[str, Any]]:
    return [{"description": it.description, "bytes": it.bytes, "usedBy": it.uses} for it in items]


def _draw(items: Sequence[cache.Item], err: bool = False) -> None:
    for item in items:
        users = ", ".join(_ROLES[use.role].format(use.deployment) for use in item.uses)
        words = item.description.replace(f"{Path.home()}/", "~/")
        screen.rows([("unknown" if item.bytes is None else size(item.bytes), words)], err=err)
        screen.paragraph(f"used by {users}" if users else "unused", "dim", indent=13, err=err)
    screen.say(err=err)


command.add_command(command_of(show), "list")
command.add_command(command_of(prune))
command.add_command(command_of(export))
command.add_command(command_of(take), "import")
