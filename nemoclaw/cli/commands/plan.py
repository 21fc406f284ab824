"""`nemoclaw plan`."""

import os
import re
from pathlib import Path

import click

from nemoclaw.cli import disclosure, screen
from nemoclaw.cli.explanation import draw_candidates
from nemoclaw.cli.intent import intent_options, read_intent
from nemoclaw.cli.network import offline_option
from nemoclaw.cli.session import Session, command_of, name_option, naming
from nemoclaw.errors import Refused
from nemoclaw.installer.proposal import Request, propose, what_if
from nemoclaw.serving.diagnostics import SelectionReport


@intent_options
@click.option("--upgrade", is_flag=True, help="Select afresh, even where a preset is installed.")
@click.option("--explain", is_flag=True, help="Show every candidate with every requirement.")
@click.option(
    "--report",
    "files",
    multiple=True,
    metavar="FILE",
    help="Plan for the machine of a report that `probe --json` saved; repeat for a cluster.",
)
@offline_option
@name_option
def plan(
    session: Session,
    name: str,
    upgrade: bool,
    explain: bool,
    offline: bool,
    files: tuple[str, ...],
    **options: object,
) -> None:
    """Show what install would do, and why. Changes nothing and uses no internet."""
    intent = read_intent(options, os.environ)
    request = Request(session.home(name), intent, upgrade, checks=False, offline=offline)
    proposal = None
    try:
        if files:
            from nemoclaw.cli.reports import load_report

            selection, resolved = what_if(session.catalog, request, [load_report(Path(it)) for it in files])
        else:
            proposal = propose(session.catalog, request)
            selection, resolved = proposal.selection, proposal.installation.plan
    except Refused as error:
        if (
            explain
            and not session.json
            and isinstance(why := error.details.get("diagnostics"), SelectionReport)
        ):
            draw_candidates(why)
        if files and re.search("`nemoclaw (presets|probe)`", error.hint):
            error.hint += " Run that on the machine of the report."
        raise
    if session.json:
        screen.print_json(
            disclosure.as_json(selection, resolved, proposal, session.name)
            | {"diagnostics": selection.report}
        )
        return
    if explain:
        draw_candidates(selection.report)
    disclosure.draw(selection, resolved, proposal)
    for problem in proposal.preflight.problems if proposal else ():
        hint = naming(problem.hint, session.name)
        screen.paragraph(f"Install would stop: {problem.message}\n{hint}", "yellow")


command = command_of(plan)
