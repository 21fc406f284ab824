"""`nemoclaw chat`."""

import os
import sys
from collections.abc import Iterator
from contextlib import closing, suppress

import click

from nemoclaw.cli import screen
from nemoclaw.cli.session import Session, command_of, name_option
from nemoclaw.errors import Refused
from nemoclaw.installer.conversation import Conversation


@click.argument("words", metavar="[PROMPT]...", nargs=-1)
@name_option
@click.option("--max-tokens", type=click.IntRange(1), help="The longest answer.")
def chat(session: Session, words: tuple[str, ...], name: str, max_tokens: int | None) -> None:
    """Send PROMPT, or standard input, to the model; on a terminal without one, hold a conversation."""
    conversation = Conversation(session.home(name), max_tokens)
    for prompt in _prompts(" ".join(words), session.json):
        if conversation.overflows(prompt):
            screen.paragraph(
                "This is probably more than the context holds; its start may be cut.", "yellow", err=True
            )
        pieces = conversation.say(prompt)
        if session.json:
            reply = "".join(piece.text for piece in pieces if not piece.thought)
            screen.print_json({"model": conversation.model, "reply": reply})
            continue
        # In a conversation, Ctrl-C ends the answer alone.
        with closing(pieces), suppress(*[KeyboardInterrupt] * (not words and os.isatty(0))):
            for piece in pieces:
                screen.say(piece.text, "dim" if piece.thought else None, err=piece.thought, end="")
        screen.say()


def _prompts(given: str, json: bool) -> Iterator[str]:
    if given or json or not os.isatty(0):
        prompt = given or (
            "" if os.isatty(0) or not sys.stdin else sys.stdin.buffer.read().decode(errors="replace")
        )
        if not prompt.strip():
            raise Refused("invalid_input", "There is no prompt.", 'Try `nemoclaw chat "Say hello."`.')
        yield prompt
        return
    import readline  # noqa: F401 - gives input() its line editing

    screen.say("Ctrl-D ends the conversation.", "dim")
    try:
        while True:
            if prompt := input("> ").strip():
                yield prompt
    except EOFError:
        screen.say()


command = command_of(chat)
