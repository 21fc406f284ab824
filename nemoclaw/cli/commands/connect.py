"""`nemoclaw connect`."""

import os
import shlex
import signal
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import click
from msgspec.structs import replace

from nemoclaw.cli import screen
from nemoclaw.cli.session import Session, command_of, name_option, naming
from nemoclaw.errors import Failed, Refused
from nemoclaw.installer.clients import Client, Settings, environment, find, shell_lines
from nemoclaw.installer.clients.offer import Offer, check_route, offer_for
from nemoclaw.installer.clients.tunnel import Login, logged_in


@click.argument("client_name", metavar="CLIENT")
@click.argument("argv", metavar="[-- COMMAND...]", nargs=-1)
@name_option
@click.option("--file", "only_file", is_flag=True, help="Print only the client's configuration file.")
@click.option("--ssh", "host", metavar="HOST", help="Use the deployment on HOST, through a tunnel.")
@click.option("--port", type=click.IntRange(1024, 65535), help="This end of the tunnel.")
@click.option("--remote-nemoclaw", "program", metavar="PATH", help="Where nemoclaw is on HOST.")
def connect(
    session: Session,
    client_name: str,
    argv: tuple[str, ...],
    name: str,
    only_file: bool,
    host: str | None,
    port: int | None,
    program: str | None,
) -> int:
    """Print working settings for CLIENT, or run COMMAND with them. No file is edited.

    CLIENT is openai, openclaw, codex, claude-code, opencode, continue or aider.
    """
    client, home = find(client_name), session.home(name)
    if host is None and (port or program):
        raise Refused("invalid_input", "--port and --remote-nemoclaw belong to --ssh.", "Add --ssh HOST.")
    if argv and (only_file or session.json):
        raise Refused("invalid_input", "A command prints its own output.", "Leave out --file and --json.")
    with ExitStack() as stack:
        login = None if host is None else stack.enter_context(logged_in(host.strip()))
        if login:
            offer, key = _tunnelled(
                login, login.offer(program or "nemoclaw", client, home.name), client, port
            )
        else:
            offer = offer_for(client, home, session.catalog)
            key = offer.target.key_file and Path(offer.target.key_file).read_text()
        settings = client.settings(offer.target, os.environ)
        for warning in () if session.json else offer.warnings:
            screen.paragraph(naming(warning, home.name), "yellow", err=True)
        if argv:
            return _run(argv, client, settings, key)
        _print(session, client, offer, settings, only_file)
        if login and not only_file:
            screen.say(f"The tunnel to {login.host} is open; Ctrl-C closes it.", "green", err=True)
            session.after_interrupt = "The tunnel is closed."
            raise login.hold()
    return 0


def _tunnelled(login: Login, far: Offer, client: Client, port: int | None) -> tuple[Offer, str | None]:
    near = login.forward(far.tunnel_target, port)
    key = login.key(far.tunnel_target)
    try:
        check_route(client, near, key)
    except Failed as error:
        message = f"It answers on {login.host}, but not through the tunnel: {error.message}"
        raise Failed("tunnel_failed", message, "Check that its sshd has AllowTcpForwarding on.") from error
    return replace(far, target=near, notes=()), key


def _print(session: Session, client: Client, offer: Offer, settings: Settings, only_file: bool) -> None:
    lines, file = shell_lines(settings), settings.file
    if session.json:
        screen.print_json({"client": client.name, "shell": lines, "settings": settings, "offer": offer})
        return
    if only_file:
        if file is None:
            raise Refused("invalid_input", f"{client.title} needs no file.", "Leave out --file.")
        screen.say(file.text, end="")
        return
    # All of it is shell, so that it can be pasted or given to eval.
    _comment(f"{client.title}: {offer.target.model}, with {offer.target.context_tokens:,} tokens of context")
    screen.say("\n".join(lines))
    if file:
        _comment(f"Save this as {file.path}; --file prints it alone.")
        screen.say(f": <<'END'\n{file.text}END")
    for note in (*settings.notes, *offer.notes, f"Then run: {shlex.join(settings.command)}"):
        _comment(note)


def _comment(text: str) -> None:
    for line in text.split("\n"):
        screen.say(f"# {line}", "dim")


def _run(argv: Sequence[str], client: Client, settings: Settings, key: str | None) -> int:
    if settings.file:
        saved = f"{client.title} also reads {settings.file.path}, which --file prints."
        screen.paragraph(saved, "dim", err=True)
    try:
        child = subprocess.Popen(argv, env=os.environ | environment(settings, key))
    except OSError as error:
        message = f"{argv[0]} cannot be run: {error.strerror}."
        raise Refused("command_failed", message, "Check its name, and that it is installed.") from error
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the terminal sends it to the command too
    for number in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, lambda number, _: child.send_signal(number))
    code = child.wait()
    return code if code >= 0 else 128 - code


command = command_of(connect)
