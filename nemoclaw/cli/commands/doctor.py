"""`nemoclaw doctor`."""

import shlex
from pathlib import Path

import click

from nemoclaw.cli import screen
from nemoclaw.cli.commands import probe, status
from nemoclaw.cli.session import Session, command_of, named
from nemoclaw.installer.status import statuses
from nemoclaw.readiness.producer import produce_report


@click.option(
    "--bundle",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Also write a redacted archive for a bug report (.tar.gz or .zip).",
)
def doctor(session: Session, bundle: Path | None) -> int:
    """Show what is wrong with this machine and its deployments, and how to mend it.

    Exits as `probe` does, or with 1 if the machine is supported and a deployment that
    is not stopped is unhealthy.
    """
    report = produce_report()
    found = [named(each) for each in statuses(None, deep=False)]
    written = None
    if bundle:
        from nemoclaw.installer.doctor import write_archive

        written = {"path": str(bundle), "files": write_archive(bundle, report, found)}
    if session.json:
        screen.print_json({"report": report.to_json(), "deployments": found, "bundle": written})
    else:
        probe.draw(report)
        screen.say()
        status.draw(found)
        if bundle:
            screen.say()
            screen.paragraph(
                f"Wrote {bundle}. Keys, tokens and your home folder are replaced in it; host names, "
                "addresses and the engines' logs are not, so read it before you share it. "
                f"`nemoclaw plan --report {shlex.quote(str(bundle))}` plans for this machine."
            )
    return report.exit_code or int(any(not it.healthy and it.state != "stopped" for it in found))


command = command_of(doctor)
