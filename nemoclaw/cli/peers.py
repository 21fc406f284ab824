"""Reads the peers from --peer or a variable. Only a name that can be nothing but a host gets through."""

import re
from collections.abc import Mapping

import click

from nemoclaw.errors import Refused

_VARIABLES = ("NEMOCLAW_DGX_STATION_PEER", "NEMOCLAW_MANAGED_CLUSTER_PEERS")
_MOST = 63
_PEER = r"(?a)(\w[\w.-]{0,31}@)?(\w[\w.-]{0,252}|[0-9a-fA-F]{0,4}(:[0-9a-fA-F]{0,4}){2,7})"

peer_option = click.option(
    "--peer", multiple=True, metavar="[USER@]HOST", help="Another node, reached over SSH; repeat for each."
)


def read_peers(flags: object, environment: Mapping[str, str]) -> tuple[str, ...]:
    if flags and isinstance(flags, tuple):
        return _names("--peer", ",".join(flags))
    texts = {name: environment.get(name, "").strip(", \t\r\n") for name in _VARIABLES}
    given = {_names(name, text) for name, text in texts.items() if text}
    if len(given) > 1:
        raise Refused("invalid_input", f"{' and '.join(_VARIABLES)} name different peers.", "Unset one.")
    return given.pop() if given else ()


def _names(source: str, text: str) -> tuple[str, ...]:
    names = tuple(name.strip() for name in text.split(","))
    if len(names) > _MOST:
        raise Refused("invalid_input", f"{source} names {len(names)} peers.", f"Name at most {_MOST}.")
    for name in names:
        if not re.fullmatch(_PEER, name):
            raise Refused(
                "invalid_input",
                f"{source} holds {name[:80]!r}, which is not HOST or USER@HOST.",
                "Give a name or an address; a port or an option belongs in ~/.ssh/config.",
            )
        if name == "local" or names.count(name) > 1:
            problem = "local, which is this machine's name" if name == "local" else f"{name} twice"
            raise Refused("peer_repeated", f"{source} names {problem}.", "Name each other machine once.")
    return names
