"""An endpoint, a client's settings for it, and those settings as shell lines or an environment."""

import re
import shlex
from collections.abc import Mapping
from typing import Literal
from urllib.parse import urlsplit

from msgspec import Struct

from nemoclaw.errors import Refused

# Clients will not start with an empty key, and one inherited from the shell is a real provider's.
NO_KEY = "no-key-needed"


class Target(Struct, frozen=True, rename="camel"):
    base_url: str  # ends in /v1
    model: str
    context_tokens: int
    key_file: str | None = None
    key_command: tuple[str, ...] | None = None  # prints a key that lives on another machine
    native_api: str | None = None  # the engine's name, for a client that speaks that engine's own API
    tool_calls: bool = False
    certificate: str | None = None  # to be trusted, where the system does not trust it

    def __post_init__(self) -> None:
        # Settings are printed to be pasted, and no quoting keeps these from acting on a terminal.
        for text in (self.base_url, self.model, self.certificate or "", *self.key_reader):
            if re.search("[\x00-\x1f\x7f-\x9f\ud800-\udfff]", text):
                raise Refused(
                    "name_unsafe",
                    f"{text!r} holds a character that cannot be printed in a client's settings.",
                    "Install again under a plain name.",
                )

    @property
    def origin(self) -> str:
        return self.base_url.removesuffix("/v1")

    @property
    def output_tokens(self) -> int:
        """Clients reserve this much of the window, and vLLM refuses a request that would overrun it."""
        return min(self.context_tokens // 4, 32_000)

    @property
    def key_reader(self) -> tuple[str, ...]:
        """The command that prints the key; empty where there is none."""
        return self.key_command or (("cat", "--", self.key_file) if self.key_file else ())


class ConfigFile(Struct, frozen=True):
    path: str  # a suggestion: relative to the user's project, or under ~
    format: Literal["json", "toml", "yaml"]
    text: str


class Settings(Struct, frozen=True, rename="camel"):
    command: tuple[str, ...]
    key_variables: tuple[str, ...]
    variables: Mapping[str, str] = {}
    file: ConfigFile | None = None
    notes: tuple[str, ...] = ()
    key_reader: tuple[str, ...] = ()


def shell_lines(settings: Settings) -> list[str]:
    """POSIX export lines, which read the key and never hold it."""
    key = f'"$({shlex.join(settings.key_reader)})"' if settings.key_reader else NO_KEY
    values = {name: shlex.quote(value) for name, value in settings.variables.items()}
    values |= dict.fromkeys(settings.key_variables, key)
    return [f"export {name}={value}" for name, value in values.items()]


def environment(settings: Settings, key: str | None) -> dict[str, str]:
    """The variables to lay over the environment of a command."""
    return {**settings.variables, **dict.fromkeys(settings.key_variables, (key or "").strip() or NO_KEY)}


def trust(target: Target) -> dict[str, str]:
    """Python and Rust clients read the first variable, and Node the second."""
    return (
        dict.fromkeys(("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"), target.certificate)
        if target.certificate
        else {}
    )


def proxy_exemption(target: Target, inherited: Mapping[str, str]) -> dict[str, str]:
    """Keeps requests, and the key in them, from going to a proxy that the user's shell names."""
    url = urlsplit(target.base_url)
    exempt = inherited.get("no_proxy") or inherited.get("NO_PROXY", "")
    proxied = any(inherited[name] for name in inherited if re.fullmatch("(?i)(https?|all)_proxy", name))
    if not proxied or exempt == "*":
        return {}
    hosts = dict.fromkeys(filter(None, [*map(str.strip, exempt.split(",")), url.hostname]))
    return dict.fromkeys(("no_proxy", "NO_PROXY"), ",".join(hosts))
