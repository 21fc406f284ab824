"""The guard's address, port and certificate, each refused with its cause."""

import errno
import ipaddress
import os
import socket
import ssl
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from nemoclaw.errors import Refused

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

_BIND_FAILURES = {
    errno.EADDRINUSE: ("port_taken", "Choose another --port."),
    errno.EACCES: ("port_forbidden", "Choose a --port above 1023."),
}


def check_address(text: str) -> Address:
    """Only a literal will do: to the resolver, "" and "0" both mean every interface."""
    try:
        return ipaddress.ip_address(text.strip().removeprefix("[").removesuffix("]"))
    except ValueError:
        raise Refused(
            "listen_invalid",
            f"{text!r} is not an IP address.",
            "Give --listen an address of this machine, without a port, or 0.0.0.0 for all of them.",
        ) from None


def check_bindable(text: str) -> None:
    """Whether the address is this machine's, whatever the port."""
    address = check_address(text)
    if address.is_multicast or (address.version == 6 and address.is_link_local):
        raise Refused(
            "listen_invalid",
            f"{address} is a multicast or link-local address, which a client's URL cannot name.",
            "Give --listen another address of this machine, or 0.0.0.0 for all of them.",
        )
    _listener(address, 0).close()


def bind(address: Address, port: int) -> socket.socket:
    if not 0 < port < 65536:
        raise Refused("port_invalid", f"{port} is not a port.", "Choose a --port from 1 to 65535.")
    return _listener(address, port)


def _listener(address: Address, port: int) -> socket.socket:
    try:
        # The resolver is what turns the interface in fe80::1%eth0 into a scope id.
        family, *_, where = socket.getaddrinfo(str(address), port, flags=socket.AI_NUMERICHOST)[0]
        return socket.create_server(where, family=family)
    except OSError as error:
        number = error.errno or 0
        code, hint = _BIND_FAILURES.get(
            number, ("listen_invalid", "Give --listen an address of this machine.")
        )
        cause = error.strerror if isinstance(error, socket.gaierror) else os.strerror(number)
        place = f"{address} port {port}" if port else address
        raise Refused(code, f"Cannot listen on {place}: {cause}.", hint) from None


def renewing_tls(certificate: Path, key: Path) -> ssl.SSLContext:
    """A server context that takes up a renewed certificate at the next handshake."""
    first = current = check_tls(certificate, key)
    loaded = certificate.read_bytes()

    def renew(connection: ssl.SSLSocket | ssl.SSLObject, *_: object) -> None:
        nonlocal current, loaded
        with suppress(OSError, Refused):  # half of a renewal: the old pair goes on serving
            if (content := certificate.read_bytes()) != loaded:
                current, loaded = check_tls(certificate, key), content
        connection.context = current

    first.sni_callback = renew
    return first


def check_tls(certificate: str | Path, key: str | Path) -> ssl.SSLContext:
    """The server context for a PEM certificate chain and its private key."""

    def refuse(message: str, hint: str) -> NoReturn:
        raise Refused("tls_invalid", message, hint) from None

    def passphrase() -> NoReturn:  # Left to itself, OpenSSL prompts on the terminal.
        refuse(f"The TLS key {key} needs a passphrase.", "Save it without one: openssl pkey -in OLD -out NEW")

    for kind, path in (("certificate", certificate), ("key", key)):
        try:
            Path(path).open("rb").close()
        except OSError as error:
            refuse(f"Cannot read the TLS {kind} {path}: {error.strerror}.", "Check its path and permissions.")

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(certificate, key, password=passphrase)
    except ssl.SSLError as error:
        if error.reason in ("KEY_VALUES_MISMATCH", "KEY_TYPE_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
            refuse(
                f"The TLS key {key} does not belong to the certificate {certificate}.",
                "Give the key that the certificate was issued for.",
            )
        refuse(
            f"{certificate} and {key} are not a usable certificate and key: {error.reason or 'not PEM'}.",
            "Give the certificate chain and its private key, both as PEM files.",
        )
    return context
