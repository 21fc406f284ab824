"""Settles which ports a deployment's engine and guard take, and what the guard is called."""

import sys
from collections.abc import Container
from urllib.parse import urlsplit

from msgspec.structs import replace

from nemoclaw.errors import Refused
from nemoclaw.installer import ports
from nemoclaw.installer.node import Node
from nemoclaw.serving.contracts import Site
from nemoclaw.serving.guarding import shares_ports_with_the_engine
from nemoclaw.serving.intent import Intent
from nemoclaw.serving.plan import Plan


def with_ports(
    site: Site,
    intent: Intent,
    asked: int | None,
    saved: Plan | None,
    head: Node,
    ours: Container[int],
    reserved: set[int | None],
) -> Site:
    """`site.port` is the engine's default. The endpoint keeps its port, and the engine too where it can."""
    planned = {service.port for service in saved.head.services} if saved else set()

    def kept(url: str | None) -> int:
        port = urlsplit(url).port if url else None
        return port if port and port in planned else site.port

    usual = kept(saved.endpoint.url if saved else None)
    if intent.listen is None:
        return replace(site, port=asked or ports.next_free(head, usual, ours, reserved))

    from nemoclaw.installer.guard import check_bindable
    from nemoclaw.installer.guard.naming import names_of

    check_bindable(intent.listen)
    names = names_of(intent.listen, intent.tls_certificate, intent.tls_key)
    guard = asked or ports.next_free(head, usual, ours, reserved, intent.listen)
    engine = ports.next_free(head, kept(saved.engine_url if saved else None), ours, reserved)
    if engine == guard and shares_ports_with_the_engine(intent.listen):
        engine = ports.next_free(head, guard % 65535 + 1, ours, reserved)
    return replace(
        site,
        port=engine,
        guard_port=guard,
        guard_host=names.here,
        public_host=names.elsewhere,
        python=sys.executable,
    )


def require_whole_tls(intent: Intent) -> None:
    given = [intent.tls_certificate, intent.tls_key]
    if any(given) and not all([*given, intent.listen]):
        raise Refused(
            "tls_invalid",
            "TLS needs --listen, --tls-certificate and --tls-key together.",
            "Give all three, or leave out the TLS options.",
        )
