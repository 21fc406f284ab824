"""`nemoclaw resume`."""

import click

from nemoclaw.cli.network import limit_option, offline_option
from nemoclaw.cli.outcome import serve
from nemoclaw.cli.session import Session, command_of, name_option
from nemoclaw.installer import lifecycle
from nemoclaw.installer.downloads.watch import RateLimit


@offline_option
@limit_option
@name_option
@click.option("--yes", "-y", is_flag=True, expose_value=False, help="Not needed: the plan was agreed to.")
def resume(session: Session, name: str, offline: bool, limit: RateLimit | None) -> int:
    """Finish the saved plan, and only that."""
    home = session.home(name)
    return serve(
        session, home, lambda run: lifecycle.resume(session.catalog, home, run), limit=limit, offline=offline
    )


command = command_of(resume)
