"""`nemoclaw resume`."""

import click

from nemoclaw.cli.outcome import serve
from nemoclaw.cli.session import Session, command_of, name_option
from nemoclaw.installer import lifecycle


@name_option
@click.option("--yes", "-y", is_flag=True, expose_value=False, help="Not needed: the plan was agreed to.")
def resume(session: Session, name: str) -> int:
    """Finish the saved plan, and only that."""
    home = session.home(name)
    return serve(session, home, lambda run: lifecycle.resume(session.catalog, home, run))


command = command_of(resume)
