"""The config with which a telemetry stream is created."""

from aloof.config_file import ConfigFile
from aloof.engine.config import Config

TELEMETRY_CONFIG = Config.read(
    {"alerting": {"open_after": 3, "sensitivity": 0.27}, "history": {"size": 1000}, "expire_after": "3d"}
)
"""A fleet has thousands of chances a minute to look strange, so an incident takes evidence that is strong and lasts."""


def declared_configs(file: ConfigFile) -> dict[str, Config]:
    """Declaring one setting of a telemetry stream must not cost it the defaults that keep a fleet quiet."""
    telemetry = {"prometheus", "otlp", "influx", *(rule.stream for rule in file.rules)}
    return {
        name: TELEMETRY_CONFIG.patched(settings) if name in telemetry else Config.read(settings)
        for name, settings in file.streams.items()
    }
