"""What a deployment offers a client, and whether the client's own route really answers there."""

import socket
import ssl
from contextlib import suppress
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from nemoclaw.errors import Failed, NemoclawError
from nemoclaw.installer import local_http, state
from nemoclaw.installer.clients.settings import Target
from nemoclaw.installer.clients.table import Client
from nemoclaw.installer.folders import Home
from nemoclaw.installer.opening import open_running
from nemoclaw.serving.plan import THIS_MACHINE
from nemoclaw.serving.specs import Catalog

_PATIENCE_SECONDS = 600  # an idle model has to load
_HELLO = [{"role": "user", "content": "Say hello."}]
_REQUESTS: dict[str, dict[str, object]] = {
    "/v1/chat/completions": {"messages": _HELLO, "max_tokens": 1},
    "/v1/messages": {"messages": _HELLO, "max_tokens": 1},
    "/v1/responses": {"input": "Say hello.", "max_output_tokens": 16},  # the least that it allows
    "/api/chat": {"messages": _HELLO, "stream": False, "options": {"num_predict": 1}},
}


class Offer(Struct, frozen=True, rename="camel"):
    target: Target
    tunnel_target: Target  # no certificate names the near end of a tunnel, so with TLS it is the engine
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def offer_for(client: Client, home: Home, catalog: Catalog) -> Offer:
    adapter, installation = open_running(home), state.require_current(home)
    context, plan, endpoint = adapter.context, installation.plan, installation.plan.endpoint
    target = Target(
        endpoint.url,
        endpoint.model,
        endpoint.context_tokens,
        key_file=str(context.key_file(endpoint.key)) if endpoint.key else None,
        native_api=installation.provenance.backend,
        tool_calls=endpoint.tool_calls,
        certificate=endpoint.certificate,
    )
    check_route(client, target, context.key(endpoint.key))
    served = adapter.read_back().context_tokens or endpoint.context_tokens
    target = replace(target, context_tokens=min(served, endpoint.context_tokens))
    notes = [] if plan.about.reach == THIS_MACHINE else [f"It is reached by {plan.about.reach}."]
    tunnel_target = target
    if certificate := target.certificate:
        engine_key = str(context.key_file(plan.engine_key)) if plan.engine_key else None
        tunnel_target = replace(
            target, base_url=f"{plan.engine_url}/v1", key_file=engine_key, certificate=None
        )
        if _accepted(target, ssl.create_default_context()):
            target = replace(target, certificate=None)
        elif not _accepted(target, _trusting_roots(certificate)):
            notes.append(
                f"Most clients also need its issuer's certificate: append that to {target.certificate}."
            )
    warnings = client.shortfalls(target)
    warnings += [_better_preset(client, home, catalog)] if warnings else []
    return Offer(target, tunnel_target, tuple(warnings), tuple(notes))


def check_route(client: Client, target: Target, key: str | None) -> None:
    route = client.route(target)
    url, body = target.origin + route, {"model": target.model} | _REQUESTS[route]
    try:
        answer = local_http.call(
            url, body, key=key, timeout=_PATIENCE_SECONDS, certificate=target.certificate
        )
    except Failed as error:
        raise Failed(error.code, error.message, "See `nemoclaw status`.") from error
    if answer.status in {404, 405, 501} and target.model not in answer.complaint:
        raise Failed(
            "route_missing",
            f"{client.title} needs {route}, which this engine does not serve ({answer.complaint}).",
            "Use a client that speaks /v1/chat/completions, or install a preset with a newer engine.",
        )
    if answer.status != 200:
        raise Failed("completion_failed", f"{url} answered {answer.complaint}", "See `nemoclaw status`.")


def _trusting_roots(certificate: str) -> ssl.SSLContext:
    """As most clients read the file: the chain must end in a self-signed certificate."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(certificate)
    return context


def _accepted(target: Target, trust: ssl.SSLContext) -> bool:
    url = urlsplit(target.base_url)
    with (
        suppress(OSError),
        socket.create_connection((url.hostname, url.port or 443), timeout=10) as connection,
        trust.wrap_socket(connection, server_hostname=url.hostname),
    ):
        return True
    return False


def _better_preset(client: Client, home: Home, catalog: Catalog) -> str:
    from nemoclaw.installer.node import connect
    from nemoclaw.installer.surveying import survey
    from nemoclaw.serving.resolver import best_fitting, matcher_for

    saved = state.require_current(home).intent
    needs = replace(
        saved, agent=client.name if client.needs_tool_calls else None, context=client.least_context
    )
    try:
        matcher = matcher_for(survey(connect(saved.peers), home, state.load(home)).survey, needs)
    except NemoclawError as error:
        return f"Which preset would do cannot be told: {error.message}"
    if preset := best_fitting(catalog, matcher):
        return f"`nemoclaw install --preset {preset.id}` fits here and would do."
    return "No preset that would do fits here; `nemoclaw plan --agent --explain` says what each lacks."
