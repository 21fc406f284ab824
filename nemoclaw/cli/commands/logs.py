"""`nemoclaw logs`."""

import click

from nemoclaw.cli import screen
from nemoclaw.cli.session import Session, command_of, name_option
from nemoclaw.installer.logs import services_of
from nemoclaw.installer.parallel import side_by_side
from nemoclaw.installer.steps.step import ServiceStep


@name_option
@click.option("--lines", "-n", type=click.IntRange(1, 100_000), default=100, help="How many (default: 100).")
@click.option("--follow", "-f", is_flag=True, help="Go on printing new lines.")
def logs(session: Session, name: str, lines: int, follow: bool) -> None:
    """Show the last lines of each of a deployment's services."""
    services = services_of(session.home(name))
    if session.json and not follow:
        tails = [{"service": it.id, "lines": list(it.log(lines, False))} for it in services]
        screen.print_json({"logs": tails})
        return

    def show(service: ServiceStep) -> None:
        for line in service.log(lines, follow):
            if session.json:
                screen.print_json({"event": "line", "service": service.id, "line": line})
            else:
                screen.say(f"{service.id} | {line}" if len(services) > 1 else line)

    if follow:
        side_by_side(show, services)
    else:
        for service in services:
            show(service)


command = command_of(logs)
