"""`nemoclaw start`."""

import click

from nemoclaw.cli.outcome import serve
from nemoclaw.cli.session import Session, command_of, name_option
from nemoclaw.installer import lifecycle
from nemoclaw.installer.boot.watching import mend_when_needed


@name_option
@click.option("--watch", is_flag=True, help="First wait until it needs starting, as a boot unit does.")
def start(session: Session, name: str, watch: bool) -> int:
    """Start whatever of a deployment is not running, and verify it."""
    home = session.home(name)
    verb = mend_when_needed if watch else lifecycle.start
    return serve(session, home, lambda run: verb(home, run), again="start")


command = command_of(start)
