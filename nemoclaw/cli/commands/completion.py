"""`nemoclaw completion`."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

from nemoclaw.cli import screen
from nemoclaw.cli.session import Session, command_of

_SHELLS = {shell.name: shell for shell in (BashComplete, ZshComplete, FishComplete)}


@click.argument("shell", type=click.Choice(list(_SHELLS), case_sensitive=False))
def completion(session: Session, shell: str) -> None:
    """Print the script that completes commands, options, preset ids and deployment names.

    \b
    bash, in ~/.bashrc:    eval "$(nemoclaw completion bash)"
    zsh, in ~/.zshrc:      eval "$(nemoclaw completion zsh)"
    fish, in config.fish:  nemoclaw completion fish | source
    """
    program = click.get_current_context().find_root().command
    script = _SHELLS[shell](program, {}, "nemoclaw", "_NEMOCLAW_COMPLETE").source()
    if session.json:
        screen.print_json({"shell": shell, "script": script})
    else:
        screen.say(script)


command = command_of(completion)
