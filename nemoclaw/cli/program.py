"""The command group, and the one place where an error becomes a message and an exit code."""

import os
import signal
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

import click

from nemoclaw.cli.session import Command, Session, named_problem
from nemoclaw.errors import Failed, Interrupted, NemoclawError, Refused
from nemoclaw.version import REVISION, VERSION

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

    from nemoclaw.serving.specs import Catalog

# Each is `command` in the module of its name, which is imported only when it runs.
COMMANDS = {
    "Look": {
        "probe": "Report what this machine has.",
        "presets": "List the presets, and which of them fit here.",
        "plan": "Show what install would do, and why.",
        "engines": "List the engines here, and what each can do.",
        "inspect": "Check a model file without loading it.",
    },
    "Install": {
        "install": "Choose, fetch, start and verify a model.",
        "resume": "Finish an interrupted install.",
    },
    "Use": {
        "chat": "Talk to the model.",
        "connect": "Print a client's settings, or run it with them.",
        "bench": "Measure the endpoint's speed.",
    },
    "Operate": {
        "status": "Check that each deployment really answers.",
        "logs": "Show the engine's log.",
        "stop": "Stop a deployment and free its memory.",
        "start": "Start or mend a deployment.",
        "key": "Replace a deployment's key.",
        "rollback": "Go back to the previous plan.",
        "uninstall": "Remove a deployment.",
        "cache": "List, prune, export and import downloads.",
        "doctor": "Show what is wrong, and how to mend it.",
        "completion": "Print the completion script for a shell.",
    },
}


class _Commands(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["words"] = list(args)
        return super().parse_args(ctx, args)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for section in COMMANDS.values() for name in section]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"nemoclaw.cli.commands.{cmd_name}").command
        return command

    def resolve_command(self, ctx: click.Context, args: list[str]) -> tuple[Any, Any, list[str]]:
        if args[0] not in (known := self.list_commands(ctx)) and not ctx.resilient_parsing:
            from difflib import get_close_matches

            guess = "".join(f" Did you mean {name}?" for name in get_close_matches(args[0].lower(), known, 1))
            raise click.UsageError(f"There is no command {args[0]!r}.{guess}", ctx)
        return super().resolve_command(ctx, args)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        """From the table: click's own would import every command."""
        from click.shell_completion import CompletionItem

        listed = (item for section in COMMANDS.values() for item in section.items())
        verbs = [CompletionItem(name, help=words) for name, words in listed if name.startswith(incomplete)]
        return verbs + click.Command.shell_complete(self, ctx, incomplete)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in COMMANDS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(10), words) for name, words in section.items()])


def _discovery(flag: str, words: str) -> Callable[[Command], Command]:
    def answer(context: click.Context, _option: click.Parameter, given: bool) -> None:
        if given:
            if context.meta["words"] != [flag]:
                raise click.UsageError(f"{flag} must be the only argument.", context)
            from nemoclaw.cli import identity

            identity.answer(flag, context.obj)
            context.exit()

    return click.option(flag, is_flag=True, is_eager=True, expose_value=False, callback=answer, help=words)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, message=f"nemoclaw %(version)s ({REVISION[:12]})")
@_discovery("--version-json", "Print this build's identity as JSON.")
@_discovery("--capabilities-json", "Print that and what it supports.")
def nemoclaw() -> None:
    """From a bare machine to a verified local OpenAI-compatible endpoint."""


def run(arguments: Sequence[str] | None, catalog: "Catalog | None") -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    ours = words[: words.index("--")] if "--" in words else words
    session = Session(catalog, json="--json" in ours)  # known early, so that a usage error is JSON too
    for number in (signal.SIGHUP, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:  # nohup is obeyed
            signal.signal(number, signal.default_int_handler)
    try:
        code = nemoclaw.main(words or ["--help"], "nemoclaw", standalone_mode=False, obj=session)
        return int(code or 0)
    except (click.Abort, KeyboardInterrupt):
        error: NemoclawError = Interrupted(session.after_interrupt)
    except click.ClickException as wrong:
        command = wrong.ctx.command_path if isinstance(wrong, click.UsageError) and wrong.ctx else "nemoclaw"
        error = Refused("invalid_input", wrong.format_message(), f"See `{command} --help`.")
    except NemoclawError as known:
        error = known
    except OSError as system:
        where = f": {system.filename}" if system.filename else ""
        error = Failed("system_error", f"{system.strerror or system}{where}.", "Mend that, then try again.")
    except Exception as unexpected:
        error = _internal(unexpected)
    try:
        _report(error, session)
    except OSError:  # the terminal has gone
        os._exit(error.exit_code)
    return error.exit_code


def _internal(error: Exception) -> Failed:
    from traceback import extract_tb

    frame = extract_tb(error.__traceback__)[-1]
    return Failed(
        "internal_error",
        f"{type(error).__name__} in {frame.name}, line {frame.lineno}: {error}",
        "This is a fault in nemoclaw; please report it.",
    )


def _report(error: NemoclawError, session: Session) -> None:
    from nemoclaw.cli import screen

    own = named_problem(error.as_json(), session.name)
    listed = error.details.get("problems")
    several = [named_problem(it, session.name) for it in listed] if isinstance(listed, list) else []
    if session.json:
        screen.print_json({"error": own | error.details | ({"problems": several} if several else {})})
        return
    for problem in several or [own]:
        screen.problem(problem["message"], problem["hint"], problem["code"])
