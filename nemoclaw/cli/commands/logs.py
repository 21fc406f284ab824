"""`nemoclaw logs`."""

from collections.abc import Iterator

import click

from nemoclaw.cli import screen
from nemoclaw.cli.session import Session, command_of, name_option
from nemoclaw.errors import NemoclawError
from nemoclaw.installer.logs import services_of
from nemoclaw.installer.parallel import side_by_side
from nemoclaw.installer.steps.step import ServiceStep


@name_option
@click.option("--lines", "-n", type=click.IntRange(1, 100_000), default=100, help="How many (default: 100).")
@click.option("--follow", "-f", is_flag=True, help="Go on printing new lines.")
def logs(session: Session, name: str, lines: int, follow: bool) -> int:
    """Show the last lines of each of a deployment's services."""
    services = services_of(session.home(name))
    unread: list[ServiceStep] = []

    def read(service: ServiceStep) -> Iterator[str]:
        try:
            yield from service.log(lines, follow)
        except NemoclawError as error:
            if len(services) == 1:
                raise
            unread.append(service)  # the others' logs are wanted most when one node is away
            yield f"(This log cannot be read. {error.message})"

    if session.json and not follow:
        screen.print_json(
            {"logs": side_by_side(lambda it: {"service": it.id, "lines": list(read(it))}, services)}
        )
        return int(bool(unread))

    def show(service: ServiceStep) -> None:
        for line in read(service):
            if session.json:
                screen.print_json({"event": "line", "service": service.id, "line": line})
            else:
                screen.say(f"{service.id} | {line}" if len(services) > 1 else line)

    if follow:
        side_by_side(show, services)
    else:
        for service in services:
            show(service)
    return int(bool(unread))


command = command_of(logs)
