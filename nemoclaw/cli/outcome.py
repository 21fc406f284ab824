"""Runs a verb that ends serving, and tells the user how to use what came of it."""

import json
import shlex
from collections.abc import Callable

from nemoclaw.cli import screen
from nemoclaw.cli.progress import drawing
from nemoclaw.cli.session import Session, named
from nemoclaw.installer.applying import Applied
from nemoclaw.installer.folders import Home
from nemoclaw.installer.loop import Run
from nemoclaw.installer.status import Access, Status, status_after


def serve(session: Session, home: Home, verb: Callable[[Run], Applied], again: str = "resume") -> int:
    session.after_interrupt = f"Run `nemoclaw {again}` to go on; nothing is lost."
    with drawing(session.json) as emit:
        status = named(status_after(home, verb(Run(emit))))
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
