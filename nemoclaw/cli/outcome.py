"""Runs a verb that ends serving, and tells the user how to use what came of it."""

import getpass
import json
import os
import shlex
import sysconfig
from collections.abc import Callable
from pathlib import Path

from nemoclaw.cli import screen
from nemoclaw.cli.progress import drawing
from nemoclaw.cli.session import Session, named
from nemoclaw.errors import NemoclawError
from nemoclaw.installer.downloads.watch import RateLimit
from nemoclaw.installer.folders import Home
from nemoclaw.installer.loop import Run
from nemoclaw.installer.state import Applied
from nemoclaw.installer.status import Access, Status, status_after


def serve(
    session: Session,
    home: Home,
    verb: Callable[[Run], Applied],
    again: str = "resume",
    limit: RateLimit | None = None,
    offline: bool = False,
) -> int:
    session.after_interrupt = f"Run `nemoclaw {again}{' --offline' * offline}` to go on; nothing is lost."
    try:
        with drawing(session) as emit:
            status = named(status_after(home, verb(Run(emit, limit, offline))))
    except NemoclawError as error:
        error.hint = error.hint.replace("`nemoclaw resume", "`nemoclaw resume" + " --offline" * offline)
        raise
    if session.json:
        screen.print_json({"event": "result", "deployment": status})
    else:
        _draw(status)
    return 0 if status.healthy else 1


def _draw(status: Status) -> None:
    endpoint = status.endpoint
    screen.say()
    if status.healthy:
        screen.say(f"Ready: {status.preset} answers.", "green")
    else:
        screen.paragraph(f"Degraded: {status.message} {status.hint}", "yellow")
    screen.say()
    screen.rows([("Endpoint", f"{endpoint.url} · {endpoint.reach}"), ("Model", str(endpoint.model))])
    screen.rows([("Key", f"in {endpoint.key_file}")] if endpoint.key_file else [])
    screen.rows(("Note", notice) for notice in status.notices)
    screen.say()
    screen.say(_curl(endpoint))
    if line := _from_the_laptop(status):
        screen.say("\nFrom the machine that you are logged in from, for this or another client:", "dim")
        screen.say(line)


def _from_the_laptop(status: Status) -> str | None:
    connection = os.environ.get("SSH_CONNECTION", "").split()
    if len(connection) != 4 or (status.selection and "listen" in status.selection.overrides):
        return None
    address, port = connection[2:]
    host = f"{getpass.getuser()}@{address}"
    if port != "22":
        host = f"ssh://{getpass.getuser()}@{f'[{address}]' if ':' in address else address}:{port}"
    words = ["nemoclaw", "connect", "openai", "--ssh", host]
    words += [] if status.name == "default" else ["--name", status.name]
    program = Path(sysconfig.get_path("scripts"), "nemoclaw")
    usual = (
        Path(folder, "nemoclaw") for folder in ("/usr/bin", "/usr/local/bin", Path.home() / ".local/bin")
    )
    if not any(it.exists() for it in usual):
        words += ["--remote-nemoclaw", str(program)]
    return shlex.join(words)


def _curl(endpoint: Access) -> str:
    body = {
        "model": endpoint.model,
        "messages": [{"role": "user", "content": "Say hello."}],
        "max_tokens": 64,
    }
    words = [
        "curl",
        "--noproxy",
        "*",
        f"{endpoint.url}/chat/completions",
        "-H",
        "Content-Type: application/json",
    ]
    words += ["--cacert", endpoint.certificate] if endpoint.certificate else []
    line = shlex.join([*words, "-d", json.dumps(body)])
    if endpoint.key_file is None:
        return line
    # Through a pipe, the key is in no process's arguments.
    return f"sed 's/^/Authorization: Bearer /' {shlex.quote(endpoint.key_file)} | {line} -H @-"
