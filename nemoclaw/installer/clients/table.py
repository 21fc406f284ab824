"""The clients that we know, what each needs of an endpoint, and finding one by name."""

import difflib
import re
from collections.abc import Callable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from nemoclaw.errors import Refused
from nemoclaw.installer.clients import dialects
from nemoclaw.installer.clients.settings import Settings, Target, proxy_exemption, trust


class Client(Struct, frozen=True):
    name: str
    title: str
    dialect: Callable[[Target], Settings]
    path: str = "/v1/chat/completions"
    ollama_path: str | None = None
    least_context: int = 0
    needs_tool_calls: bool = False
    aliases: tuple[str, ...] = ()
    placeholders: tuple[str, ...] = ()  # what the client expands anywhere in its file, however it is quoted

    def route(self, target: Target) -> str:
        """The path, under the target's origin, that this client posts to."""
        return self.ollama_path if self.ollama_path and target.native_api == "ollama" else self.path

    def shortfalls(self, target: Target) -> list[str]:
        """One sentence for each need that the target does not meet."""
        found = []
        if target.context_tokens < self.least_context:
            found.append(
                f"{self.title} needs a context of {self.least_context:,} tokens, "
                f"and {target.model} is served with {target.context_tokens:,}."
            )
        if self.needs_tool_calls and not target.tool_calls:
            found.append(f"{self.title} needs tool calls, and {target.model} is served without them.")
        return found

    def settings(self, target: Target, inherited: Mapping[str, str] | None = None) -> Settings:
        """`inherited` is the environment that the client will start in."""
        for text in (target.model, target.base_url):
            if any(placeholder in text for placeholder in self.placeholders):
                raise Refused(
                    "name_unsafe",
                    f"{self.title} would replace part of {text!r} with a variable or a file.",
                    "Install again under a plain name.",
                )
        settings = self.dialect(target)
        variables = {**settings.variables, **trust(target), **proxy_exemption(target, inherited or {})}
        return replace(settings, variables=variables, key_reader=target.key_reader)


_AGENT_CONTEXT = 64_000

CLIENTS = (
    Client("openai", "The OpenAI SDK", dialects.openai, aliases=("openai-sdk",)),
    Client(
        "openclaw",
        "OpenClaw",
        dialects.openclaw,
        ollama_path="/api/chat",
        least_context=_AGENT_CONTEXT,
        needs_tool_calls=True,
        placeholders=("${",),
    ),
    Client(
        "codex",
        "Codex",
        dialects.codex,
        path="/v1/responses",
        least_context=_AGENT_CONTEXT,
        needs_tool_calls=True,
        aliases=("codex-cli",),
    ),
    Client(
        "claude-code",
        "Claude Code",
        dialects.claude_code,
        path="/v1/messages",
        least_context=_AGENT_CONTEXT,
        needs_tool_calls=True,
        aliases=("claude", "anthropic"),
    ),
    Client(
        "opencode",
        "OpenCode",
        dialects.opencode,
        least_context=_AGENT_CONTEXT,
        needs_tool_calls=True,
        placeholders=("{env:", "{file:"),
    ),
    Client("continue", "Continue", dialects.continue_, aliases=("cn",), placeholders=("${{",)),
    Client("aider", "Aider", dialects.aider, least_context=8_000),
)


def find(name: str) -> Client:
    """The client of that name, whatever its letter case and separators."""
    known = {_fold(each): client for client in CLIENTS for each in (client.name, *client.aliases)}
    if client := known.get(_fold(name)):
        return client
    nearest = difflib.get_close_matches(_fold(name), known, n=1)
    names = ", ".join(client.name for client in CLIENTS)
    hint = f"Did you mean {known[nearest[0]].name}?" if nearest else f"Choose one of: {names}."
    raise Refused("client_unknown", f"There is no client named {name!r}.", hint)


def _fold(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.lower())
