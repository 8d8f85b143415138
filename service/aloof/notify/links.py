"""Links from alerts to the dashboard."""

import socket
from urllib.parse import quote

import httpx

from aloof.notify.config import check_url


def read_external_url(text: str) -> str:
    """In ASCII, with no slash at the end."""
    try:
        url = httpx.URL(check_url(text))
    except ValueError:
        raise ValueError("it is written like https://HOST or http://HOST:PORT/PREFIX, with no space") from None
    if url.userinfo or "?" in text or "#" in text:
        raise ValueError("it goes into every alert with a path added, so it takes no user, password, ? or #")
    return quote(str(url), safe=":/[]%@+,=").rstrip("/")


def own_url(host: str, port: int) -> str:
    """Where a browser finds a service that listens at this address."""
    name = socket.gethostname() if host in ("0.0.0.0", "::", "") else host
    return f"http://[{name}]:{port}" if ":" in name else f"http://{name}:{port}"


def incident_url(external_url: str, stream: str, incident_id: str) -> str:
    return f"{external_url}/#/streams/{quote(stream, safe='')}/incidents/{quote(incident_id, safe='')}"
