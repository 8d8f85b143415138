"""The service's port and certificate."""

import socket
import ssl

from aloof.model.errors import InvalidInput, Unavailable
from aloof.notify.links import own_url
from aloof.settings import Settings

BACKLOG = 2048


def listen(settings: Settings, host: str, port: int) -> tuple[socket.socket, str]:
    """The socket, and the URL at which it is found."""
    _require_usable_certificate(settings)
    try:
        found = socket.getaddrinfo(host or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
        family, *_, address = min(found, key=lambda it: it[0])  # IPv4, if the name has both.
        listener = socket.create_server(address, family=family, backlog=BACKLOG)
    except (OSError, UnicodeError) as error:
        reason = str(getattr(error, "strerror", None) or error).partition(" (")[0]
        raise Unavailable(
            f"Cannot listen on {host} port {port}: {reason}.",
            "Stop what is using it, or choose another with --host and --port.",
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    url = own_url(host, listener.getsockname()[1])  # Port 0 has become a real one.
    return listener, url.replace("http", "https", 1) if settings.tls_cert else url


def _require_usable_certificate(settings: Settings) -> None:
    if settings.tls_cert:
        try:
            # With no password at all, OpenSSL would ask for one on the terminal.
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(settings.tls_cert, settings.tls_key, password="")
        except OSError as error:
            raise InvalidInput(
                f"Cannot serve TLS with {settings.tls_cert}: {error.strerror}.",
                "Give a PEM certificate chain with --tls-cert, and its unencrypted key with --tls-key.",
            ) from None
    elif settings.tls_key:
        raise InvalidInput("There is a TLS key and no certificate.", "Give one with --tls-cert.")
