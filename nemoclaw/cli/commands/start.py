"""`nemoclaw start`."""

from nemoclaw.cli.outcome import serve
from nemoclaw.cli.session import Session, command_of, name_option
from nemoclaw.installer import lifecycle


@name_option
def start(session: Session, name: str) -> int:
    """Start whatever of a deployment is not running, and verify it."""
    home = session.home(name)
    return serve(session, home, lambda run: lifecycle.start(home, run), again="start")


command = command_of(start)
