"""`nemoclaw key`."""

import click

from nemoclaw.cli import screen
from nemoclaw.cli.progress import drawing
from nemoclaw.cli.session import Session, ask, command_of, name_option, named, yes_option
from nemoclaw.installer import lifecycle
from nemoclaw.installer.loop import Run
from nemoclaw.installer.status import status_after, status_of


@name_option
@yes_option
def rotate(session: Session, name: str, yes: bool) -> int:
    """Replace the key, and verify that the old one is refused.

    Behind the guard that takes effect at once. An engine that checks the key itself is restarted.
    """
    home = session.home(name)
    if lifecycle.rotation_restarts(home):
        warning = "This engine checks the key itself, so it restarts: the endpoint is down while it loads."
        screen.paragraph(warning, "yellow", err=True)
        if not yes:
            ask("Rotate the key?")
    session.after_interrupt = "Run `nemoclaw key rotate` again."
    with drawing(session) as emit:
        applied = lifecycle.rotate_key(home, Run(emit))
    status = named(status_after(home, applied) if applied else status_of(home))
    if session.json:
        screen.print_json({"event": "result", "deployment": status})
    else:
        then = "The old one is refused." if applied else f"{home.name} is stopped, and starts with it."
        screen.paragraph(f"The new key is in {status.endpoint.key_file}. {then}", "green")
    return 0


command = click.Group("key", [command_of(rotate)], no_args_is_help=False, help="Manage a deployment's key.")
