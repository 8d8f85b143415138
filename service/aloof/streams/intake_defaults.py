"""The config with which a telemetry stream is created."""

from aloof.config_file import ConfigFile
from aloof.engine.config import Config

TELEMETRY_CONFIG = Config.read(
    {"alerting": {"open_after": 3, "sensitivity": 0.27}, "history": {"size": 1000}, "expire_after": "3d"}
)
"""A fleet has thousands of chances a minute to look strange, so an incident takes evidence that is strong and lasts."""


SHARDS = 4
"""In a store that replicas can share. Each shard adds to the cost of a request, so there are few."""


def telemetry_config(is_shared: bool) -> Config:
    return TELEMETRY_CONFIG.patched({"shards": SHARDS if is_shared else 1})


def declared_configs(file: ConfigFile, of_telemetry: Config = TELEMETRY_CONFIG) -> dict[str, Config]:
    """Declaring one setting of a telemetry stream must not cost it the defaults that keep a fleet quiet."""
    telemetry = {"prometheus", "otlp", "influx", *(rule.stream for rule in file.rules)}
    return {
        name: of_telemetry.patched(settings) if name in telemetry else Config.read(settings)
        for name, settings in file.streams.items()
    }
