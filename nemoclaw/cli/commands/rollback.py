"""`nemoclaw rollback`."""

import click

from nemoclaw.cli.outcome import serve
from nemoclaw.cli.session import Session, command_of, name_option
from nemoclaw.installer import lifecycle


@name_option
@click.option("--yes", "-y", is_flag=True, expose_value=False, help="Not needed: the plan was agreed to.")
def rollback(session: Session, name: str) -> int:
    """Go back to the previous plan, also after an interrupted swap."""
    home = session.home(name)
    return serve(session, home, lambda run: lifecycle.rollback(home, run), again="rollback")


command = command_of(rollback)
