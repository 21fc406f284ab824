"""Offers the presets that fit to someone who has not said what they want."""

import click

from nemoclaw.cli import screen
from nemoclaw.cli.commands.presets import entry_of, model_words
from nemoclaw.installer import state
from nemoclaw.installer.folders import Home
from nemoclaw.installer.node import connect
from nemoclaw.installer.surveying import survey
from nemoclaw.serving.intent import Choice, Intent
from nemoclaw.serving.resolver import fitting_presets, resolve
from nemoclaw.serving.specs import Catalog

_LONGEST = 9  # two lines each, on a screen of 24


def choose(catalog: Catalog, home: Home) -> Intent:
    """The recommended one stays an automatic choice."""
    selection = resolve(catalog, survey(connect(()), home, state.EMPTY).survey, Intent())
    best, fitting = selection.preset, fitting_presets(catalog, selection.matcher)
    if len(fitting) < 2:
        return Intent()
    offered = fitting[:_LONGEST]
    screen.say("These presets fit this machine:", "bold", err=True)
    for number, preset in enumerate(offered, 1):
        mark = " (recommended)" if preset == best else ""
        screen.say(f"  {number}  {preset.id}{mark}", "green" if mark else None, err=True)
        screen.paragraph(model_words(entry_of(catalog, preset, None)), "dim", indent=5, err=True)
    if more := len(fitting) - len(offered):
        screen.say(f"`nemoclaw presets` shows {more} more.", "dim", err=True)
    chosen = offered[click.prompt("Which one?", 1, type=click.IntRange(1, len(offered)), err=True) - 1]
    screen.say(err=True)
    return Intent(() if chosen == best else (Choice("preset", chosen.id, "the menu"),))
