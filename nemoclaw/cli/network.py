"""The options that say how much of the network a command may use."""

import re

import click

from nemoclaw.errors import Refused
from nemoclaw.installer.downloads.watch import RateLimit

_SCALES = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "ki": 2**10, "mi": 2**20, "gi": 2**30}
_SLOWEST = 1000


def _rate(_context: click.Context, _option: click.Parameter, text: str | None) -> RateLimit | None:
    if text is None:
        return None
    match = re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]+)?) ?((?:[kmg]i?)?)b?(?:/s)?", text.strip().lower())
    if not match or (rate := float(match[1]) * _SCALES[match[2]]) < _SLOWEST:
        raise Refused(
            "invalid_input",
            f"--limit-rate is {text!r}, which is no rate of at least 1 kB a second.",
            "Give bytes a second, such as 500k or 20M.",
        )
    return RateLimit(rate)


offline_option = click.option(
    "--offline", is_flag=True, help="Use no internet; list what is missing if that is not enough."
)
limit_option = click.option(
    "--limit-rate", "limit", metavar="RATE", callback=_rate, help="Cap downloads, in bytes a second: 20M."
)
