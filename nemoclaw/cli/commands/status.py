"""`nemoclaw status`."""

from collections.abc import Iterator
from contextlib import suppress

import click

from nemoclaw.cli import screen
from nemoclaw.cli.completing import deployment_names
from nemoclaw.cli.session import Session, command_of, named, naming
from nemoclaw.errors import Refused
from nemoclaw.installer.state import not_installed
from nemoclaw.installer.status import Status, statuses, with_upgrade_notice


@click.option("--name", metavar="NAME", shell_complete=deployment_names, help="Only this deployment.")
@click.option("--deep", is_flag=True, help="Load an idle model, and wait for a busy one.")
def status(session: Session, name: str | None, deep: bool) -> int:
    """Ask each deployment for a real completion.

    Exits 0 only if something is installed and all of it is healthy.
    """
    found = statuses(session.home(name) if name else None, deep)
    with suppress(Refused):  # a deployment's health does not depend on the catalog
        if {each.selection.catalog_digest for each in found if each.selection} - {session.catalog_digest}:
            found = [with_upgrade_notice(each, session.catalog) for each in found]
    found = [named(each) for each in found]
    if session.json:
        screen.print_json({"deployments": found})
    elif name and not found:
        missing = not_installed(session.home(name))
        screen.say(f"{missing.message} {naming(missing.hint, session.name)}")
    else:
        draw(found)
    return 0 if found and all(each.healthy for each in found) else 1


def draw(found: list[Status]) -> None:
    if not found:
        screen.say("Nothing is installed.")
    for number, each in enumerate(found):
        screen.say("\n" * bool(number) + f"{each.name}: {each.state}", "green" if each.healthy else "red")
        screen.rows(_rows(each))


def _rows(status: Status) -> Iterator[tuple[str, str]]:
    endpoint = status.endpoint
    if chosen := status.selection:
        yield "Preset", f"{chosen.preset} · {status.reason}"
        yield "Model", f"{chosen.model} as {endpoint.model} · {endpoint.context_tokens:,} tokens"
        yield "Endpoint", f"{endpoint.url}" + (f" · key in {endpoint.key_file}" if endpoint.key_file else "")
        yield "Reach", str(endpoint.reach)
    if status.ranks:
        yield "Ranks", " · ".join(f"{it.node} {'runs' if it.running else 'is lost'}" for it in status.ranks)
    if status.message:
        yield "Problem", status.message
    if status.hint:
        yield "Next", status.hint
    yield from (("Note", notice) for notice in status.notices)


command = command_of(status)
