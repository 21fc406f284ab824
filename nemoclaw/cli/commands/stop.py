"""`nemoclaw stop`."""

from nemoclaw.cli import screen
from nemoclaw.cli.session import Session, command_of, name_option, named
from nemoclaw.installer import lifecycle
from nemoclaw.installer.status import status_of


@name_option
def stop(session: Session, name: str) -> None:
    """Stop a deployment and free its memory. It stays stopped until `start`."""
    home = session.home(name)
    session.after_interrupt = "Run `nemoclaw stop` again."
    lifecycle.stop(home)
    status = named(status_of(home))
    if session.json:
        screen.print_json({"deployment": status})
    else:
        screen.say(f"Stopped {home.name}. {status.hint}")


command = command_of(stop)
