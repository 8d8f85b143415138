"""The service's settings."""

from dataclasses import dataclass, field

import platformdirs

from aloof.config_file import ConfigFile


def default_store() -> str:
    return f"sqlite:///{platformdirs.user_data_path('aloof') / 'aloof.db'}"


@dataclass(frozen=True)
class Settings:
    store: str
    accept_data_loss: bool = False
    event_retention: int = 100_000
    config: ConfigFile = field(default_factory=ConfigFile)
    external_url: str | None = None
    """Where browsers find the dashboard. By default, the address that the service listens on."""
