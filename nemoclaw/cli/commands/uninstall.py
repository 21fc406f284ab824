"""`nemoclaw uninstall`."""

import click

from nemoclaw.cli import screen
from nemoclaw.cli.session import Session, ask, command_of, interactive, name_option, naming, yes_option
from nemoclaw.installer import removal
from nemoclaw.units import size


@name_option
@click.option("--purge", is_flag=True, help="Also delete what was downloaded for it.")
@yes_option
def uninstall(session: Session, name: str, purge: bool, yes: bool) -> None:
    """Stop and remove a deployment. Downloads stay, unless --purge is given.

    Whatever was there before nemoclaw, or is used by another deployment, always stays.
    """
    home = session.home(name)
    listed = removal.prepare_removal(home, purge)
    if not session.json or (not yes and interactive()):
        rows = [("Removes", f"the deployment {home.name}, with its key and logs")]
        for label, things in (("Removes", listed.removed), ("Keeps", listed.kept)):
            rows += [(label, f"{words} ({size(count)})") for words, count in things.items()]
        screen.rows(rows, err=session.json)
    if not yes:
        ask("Uninstall?")
    session.after_interrupt = "Run the command again to finish."
    removal.uninstall(listed)
    if session.json:
        screen.print_json({"name": home.name, "removed": listed.removed, "kept": listed.kept})
    else:
        later = " `nemoclaw uninstall --purge` deletes the downloads." if listed.kept and not purge else ""
        screen.say(naming(f"Uninstalled {home.name}.{later}", home.name))


command = command_of(uninstall)
