"""The names by which this machine and others call the guard; with TLS, ones that its certificate has."""

import os
import socket
import ssl
from contextlib import suppress
from ipaddress import ip_address

import psutil
from msgspec import Struct

from nemoclaw.errors import Refused
from nemoclaw.installer.guard.listening import check_tls
from nemoclaw.installer.local_http import trusting
from nemoclaw.serving.guarding import dialled

_VIRTUAL = ("docker", "br-", "virbr", "veth")


class Names(Struct, frozen=True):
    here: str
    elsewhere: str | None


def names_of(listen: str, certificate: str | None, key: str | None) -> Names:
    addresses = _addresses(listen)
    if not (certificate and key):
        return Names(dialled(listen), next(filter(_is_outward, addresses), None))
    named = _certified(certificate, key)
    # An address needs no resolver, so the endpoint works even where a name stops resolving.
    here = next((it for it in (dialled(listen), *addresses) if it in named and it in addresses), None)
    here = here or next((it for it in named if _resolved(it) & set(addresses)), None)
    if here is None:
        raise Refused(
            "tls_invalid",
            f"The certificate {certificate} is for {', '.join(named) or 'no subjectAltName'}, "
            f"and none of that leads to {listen} from this machine, so every client would refuse it.",
            f"Point one of its names at {addresses[0]} in /etc/hosts, "
            f"or make a certificate with `-addext subjectAltName=IP:{addresses[0]}`.",
        )
    return Names(here, next(filter(_is_outward, named), None))


def _addresses(listen: str) -> list[str]:
    """Those that the guard answers on, the likeliest for another machine first."""
    if not ip_address(listen).is_unspecified:
        return [listen]
    family = socket.AF_INET6 if ":" in listen else socket.AF_INET
    interfaces = sorted(psutil.net_if_addrs().items(), key=lambda item: item[0].startswith(_VIRTUAL))
    found = [it.address for _, each in interfaces for it in each if it.family == family]
    reached = os.environ.get("SSH_CONNECTION", "").split()[2:3]
    found.sort(key=lambda address: (not _is_outward(address), address not in reached))
    return [*found, "127.0.1.1"] if family == socket.AF_INET else found  # Debian's for the host's own name


def _is_outward(host: str) -> bool:
    try:
        address = ip_address(host)
    except ValueError:
        return host != "localhost"
    return not (address.is_loopback or address.is_link_local or address.is_unspecified)


def _resolved(name: str) -> set[str]:
    with suppress(OSError, UnicodeError):
        return {str(where[0]) for *_, where in socket.getaddrinfo(name, None)}
    return set()


def _certified(certificate: str, key: str) -> list[str]:
    """Its names, from a handshake in memory, which also shows up one that has expired."""
    out, back = ssl.MemoryBIO(), ssl.MemoryBIO()
    server = check_tls(certificate, key).wrap_bio(out, back, server_side=True)
    trust = trusting(certificate)
    trust.check_hostname = False
    client = trust.wrap_bio(back, out)
    try:
        for side in (client, server) * 3:
            with suppress(ssl.SSLWantReadError):
                side.do_handshake()
    except ssl.SSLError as error:
        why = getattr(error, "verify_message", error.reason)
        raise Refused(
            "tls_invalid", f"No client would accept {certificate}: {why}.", "Give a current certificate."
        ) from None
    names = []
    for entry in (client.getpeercert() or {}).get("subjectAltName", ()):
        match entry:
            case ("IP Address", str(address)):
                names.append(str(ip_address(address.strip())))
            case ("DNS", str(name)):
                names.append(name.replace("*", socket.gethostname().partition(".")[0]).lower())
    return names
