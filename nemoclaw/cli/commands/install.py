"""`nemoclaw install`."""

import os

import click
from msgspec.structs import replace

from nemoclaw.cli import disclosure, screen
from nemoclaw.cli.intent import intent_options, read_intent
from nemoclaw.cli.network import limit_option, offline_option
from nemoclaw.cli.outcome import serve
from nemoclaw.cli.session import Session, ask, command_of, interactive, name_option, switched_on, yes_option
from nemoclaw.errors import Refused
from nemoclaw.installer import lifecycle
from nemoclaw.installer.downloads.watch import RateLimit
from nemoclaw.installer.proposal import Proposal, Request, propose
from nemoclaw.serving.advice import missed_preset
from nemoclaw.serving.intent import Intent
from nemoclaw.units import size


@intent_options
@click.option("--upgrade", is_flag=True, help="Select afresh, even where a preset is installed.")
@offline_option
@limit_option
@name_option
@yes_option
def install(
    session: Session,
    name: str,
    upgrade: bool,
    yes: bool,
    offline: bool,
    limit: RateLimit | None,
    **options: object,
) -> int:
    """Choose a preset, say what it takes, then fetch, start and verify it.

    Again with the same plan, it changes nothing. With another plan it replaces the
    deployment, and brings the old one back if the new one fails.
    """
    home = session.home(name)
    request = Request(home, read_intent(options, os.environ), upgrade, offline=offline)
    lifecycle.require_idle(home)
    asking = not yes and interactive()
    if asking and not session.json and not home.state.exists() and request.intent == Intent():
        from nemoclaw.cli.menu import choose

        request = replace(request, intent=choose(session.catalog, home))
    proposal = propose(session.catalog, request)
    _disclose(session, proposal if limit is None else _limited(proposal, limit), asking)
    proposal.preflight.require_clear()
    if not proposal.changes_nothing:
        _consent(proposal, yes)
    return serve(session, home, lambda run: lifecycle.install(proposal, run), limit=limit, offline=offline)


def _limited(proposal: Proposal, limit: RateLimit) -> Proposal:
    found = proposal.preflight
    notice = f"Our own downloads are capped at {size(limit.bytes_per_second)}/s."
    if others := sorted({needs.fetcher for needs in found.pending.values() if needs.fetcher}):
        notice += (
            f" What is fetched by {' and '.join(others)} cannot be capped;"
            " `nemoclaw cache export` fetches the same under the cap."
        )
    return replace(proposal, preflight=replace(found, notices=(*found.notices, notice)))


def _disclose(session: Session, proposal: Proposal, asking: bool) -> None:
    subject = proposal.selection, proposal.installation.plan, proposal
    if session.json:
        screen.print_json({"event": "disclosure"} | disclosure.as_json(*subject, session.name))
    if asking or not session.json:
        # Whoever is asked must see it, wherever the output goes.
        disclosure.draw(*subject, err=asking and (session.json or not os.isatty(1)))


def _consent(proposal: Proposal, yes: bool) -> None:
    selection = proposal.selection
    unattended = switched_on("NEMOCLAW_NON_INTERACTIVE") and selection.adapter.proceeds_unattended
    if not yes and not unattended:
        ask("Install?")
    elif missed := missed_preset(selection):
        raise Refused(
            "better_preset_missed",
            f"The better preset {missed.preset} {missed.reason}.",
            f"{missed.repair} Or accept the lesser one with --preset {selection.preset.id}.",
        )


command = command_of(install)
