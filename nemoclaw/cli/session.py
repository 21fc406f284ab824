"""What one run of the command line carries to its command, and the options that commands share."""

import os
import re
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from nemoclaw.cli.completing import deployment_names
from nemoclaw.errors import Refused

if TYPE_CHECKING:
    from nemoclaw.installer.folders import Home
    from nemoclaw.installer.status import Status
    from nemoclaw.serving.specs import Catalog

Command = TypeVar("Command", bound=Callable[..., Any])
_TAKES_A_NAME = (
    r"`nemoclaw (install|resume|status|logs|stop|start|rollback|uninstall|key rotate)(?![^`]*--name)"
)


class Session:
    def __init__(self, catalog: "Catalog | None", json: bool) -> None:
        self._catalog = catalog
        self.json = json
        self.name = "default"
        self.after_interrupt = "Nothing was changed."

    @property
    def catalog(self) -> "Catalog":
        from nemoclaw.catalog.loader import load_catalog

        self._catalog = self._catalog or load_catalog()
        return self._catalog

    @property
    def catalog_digest(self) -> str:
        from nemoclaw.catalog.loader import packaged_digest

        return self._catalog.digest if self._catalog else packaged_digest()

    def home(self, name: str) -> "Home":
        from nemoclaw.installer.folders import home_of

        home = home_of(name)
        self.name = home.name
        return home


def naming(hint: str, name: str) -> str:
    """A printed command works as printed, so it names any deployment but the default one."""
    return hint if name == "default" else re.sub(_TAKES_A_NAME, rf"\g<0> --name {name}", hint)


def named_problem(problem: dict[str, str], name: str) -> dict[str, str]:
    return problem | {"hint": naming(problem["hint"], name)}


def named(status: "Status") -> "Status":
    from msgspec.structs import replace

    notices = tuple(naming(notice, status.name) for notice in status.notices)
    return replace(status, hint=status.hint and naming(status.hint, status.name), notices=notices)


def switched_on(variable: str) -> bool:
    return os.environ.get(variable, "").strip() == "1"


def interactive() -> bool:
    return os.isatty(0) and sys.stderr.isatty() and not switched_on("NEMOCLAW_NON_INTERACTIVE")


def ask(question: str, otherwise: str = "`nemoclaw presets` shows the other choices.") -> None:
    """Returns only on a yes."""
    if not interactive():
        raise Refused(
            "consent_needed", "Nothing was changed: there is no terminal to ask on.", "Add --yes to agree."
        )
    if not click.confirm(question, err=True):
        raise Refused("declined", "Nothing was changed.", otherwise)


def command_of(function: Callable[..., int | None]) -> click.Command:
    """Every command takes --json, and gets the session first."""
    takes_json = click.option("--json", is_flag=True, expose_value=False, help="Print JSON only.")
    return takes_json(click.command(function.__name__)(click.pass_obj(function)))


def typed_path(text: str) -> str:
    """Absolute, since it may be saved. Under WSL, one copied from Windows names its drive."""
    text = text.strip().strip('"')
    if not text:
        raise click.BadParameter("it is empty.")
    if re.match(r"[A-Za-z]:\\", text):
        raise click.BadParameter("it is a Windows path; `wslpath` gives its name under WSL.")
    return os.path.abspath(os.path.expanduser(text))  # noqa: PTH100, PTH111 (links and unknown users stay)


engine_path_option = click.option(
    "--engine-path", type=typed_path, metavar="PATH", help="NInfer's folder or release ZIP, if not on PATH."
)
name_option = click.option(
    "--name",
    default="default",
    metavar="NAME",
    shell_complete=deployment_names,
    help="The deployment (default: default).",
)
yes_option = click.option(
    "--yes",
    "-y",
    is_flag=True,
    callback=lambda _context, _option, given: given or switched_on("NEMOCLAW_YES"),
    help="Agree without being asked.",
)
