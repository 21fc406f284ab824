"""Puts the guard in front of any engine's plan."""

from collections.abc import Iterator
from ipaddress import ip_address

from msgspec.structs import replace

from nemoclaw.serving.contracts import Site
from nemoclaw.serving.intent import Intent
from nemoclaw.serving.plan import GUARD, GUARD_KEY, LOOPBACK, THIS_MACHINE, Plan, Process


def guarded(plan: Plan, intent: Intent, site: Site) -> Plan:
    if intent.listen is None or site.guard_port is None:
        return plan
    argv = [site.python, "-m", "nemoclaw.installer.guard", "--upstream", plan.engine_url]
    argv += ["--listen", intent.listen, "--port", str(site.guard_port)]
    if intent.tls_certificate and intent.tls_key:
        argv += ["--tls-certificate", intent.tls_certificate, "--tls-key", intent.tls_key]
    guard = Process(GUARD, tuple(argv), site.guard_port, address=intent.listen)
    url = _url(intent, site.guard_host or dialled(intent.listen), site.guard_port)
    notices = (*plan.about.notices, *_notices(plan, intent))
    return replace(
        plan,
        nodes=(replace(plan.head, services=(*plan.head.services, guard)), *plan.nodes[1:]),
        endpoint=replace(plan.endpoint, url=url, key=GUARD_KEY, certificate=intent.tls_certificate),
        about=replace(plan.about, notices=notices, reach=_reach(intent, site, guard)),
    )


def dialled(address: str) -> str:
    """Where this machine finds what listens on `address`."""
    return {"0.0.0.0": LOOPBACK, "::": "::1"}.get(address, address)


def shares_ports_with_the_engine(address: str | None) -> bool:
    return address is not None and dialled(address) == LOOPBACK


def _url(intent: Intent, host: str, port: int) -> str:
    scheme = "https" if intent.tls_certificate else "http"
    return f"{scheme}://[{host}]:{port}/v1" if ":" in host else f"{scheme}://{host}:{port}/v1"


def _reach(intent: Intent, site: Site, guard: Process) -> str:
    address = ip_address(guard.address)
    if address.is_loopback:
        return THIS_MACHINE
    if not address.is_unspecified:
        return f"any machine that can reach {address}"
    anyone = f"any machine that can reach this one over IPv{address.version}"
    return f"{anyone}, at {_url(intent, site.public_host, guard.port)}" if site.public_host else anyone


def _notices(plan: Plan, intent: Intent) -> Iterator[str]:
    if not intent.tls_certificate and not ip_address(str(intent.listen)).is_loopback:
        yield (
            "Without TLS the key, prompts and answers cross the network in clear. "
            "--tls-certificate and --tls-key turn it on."
        )
    if not plan.head.services:
        yield f"Whoever has the key can list and use every model of the engine at {plan.engine_url}."
    if not plan.engine_key:
        users = "every local user" if plan.about.reach == THIS_MACHINE else plan.about.reach
        yield f"The engine itself, at {plan.engine_url}, takes no key and is open to {users}."
