"""`nemoclaw cache`."""

from collections.abc import Sequence
from typing import Any

import click

from nemoclaw.cli import screen
from nemoclaw.cli.session import Session, ask, command_of, interactive, yes_option
from nemoclaw.installer import cache, lifecycle
from nemoclaw.installer.folders import homes
from nemoclaw.units import size

_ROLES = {
    "current": "{}",
    "pending": "the unfinished install of {}",
    "rollback": "a rollback of {}",
    "unknown": "{}, perhaps: its plans cannot be read",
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
    unused = _total([item for item in items if not item.uses])
    if session.json:
        screen.print_json({"items": _as_json(items), "totalBytes": _total(items), "unusedBytes": unused})
    elif not items:
        screen.say("nemoclaw holds no downloads.")
    else:
        _draw(items)
        advice = f"; `nemoclaw cache prune` frees {size(unused)}" if unused else ""
        screen.paragraph(f"{size(_total(items))} in all{advice}.")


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


def _present(items: Sequence[cache.Item]) -> list[cache.Item]:
    return [item for item in items if item.bytes != 0]


def _total(items: Sequence[cache.Item]) -> int:
    return sum(item.bytes or 0 for item in items)


def _as_json(items: Sequence[cache.Item]) -> list[dict[str, Any]]:
    return [{"description": it.description, "bytes": it.bytes, "usedBy": it.uses} for it in items]


def _draw(items: Sequence[cache.Item], err: bool = False) -> None:
    for item in items:
        users = ", ".join(_ROLES[use.role].format(use.deployment) for use in item.uses)
        screen.rows([("unknown" if item.bytes is None else size(item.bytes), item.description)], err=err)
        screen.paragraph(f"used by {users}" if users else "unused", "dim", indent=13, err=err)
    screen.say(err=err)


command.add_command(command_of(show), "list")
command.add_command(command_of(prune))
