"""The service's settings."""

from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path
from typing import Literal

import platformdirs

from aloof.api_keys import ApiKey
from aloof.config_file import ConfigFile


def default_store() -> str:
    return f"sqlite:///{platformdirs.user_data_path('aloof') / 'aloof.db'}"


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True)
class Settings:
    store: str = field(repr=False)  # It may hold a password.
    accept_data_loss: bool = False
    event_retention: int = 100_000
    config: ConfigFile = field(default_factory=ConfigFile)
    external_url: str | None = None
    """Where browsers find the dashboard. By default, the address that the service listens on."""
    api_keys: tuple[ApiKey, ...] = ()
    allow_anonymous: bool = False
    max_rate: int = 20_000
    """Requests a second that one process takes from each key or, with no keys, in all."""
    max_streams: int = 10_000
    memory_budget: int | None = None
    """In bytes, for one process. By default, a share of what the machine or container has."""
    workers: int = 1
    log_format: Literal["json", "text"] | None = None
    """By default, text on a terminal and JSON elsewhere."""
    log_requests: bool = False
    tls_cert: Path | None = None
    tls_key: Path | None = None
    drain_seconds: float = 0.0
    """How long it goes on serving, while no longer ready, once it is told to stop."""
