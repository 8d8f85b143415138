"""The config with which a telemetry stream is created."""

from aloof.engine.config import Config

TELEMETRY_CONFIG = Config.read(
    {"alerting": {"open_after": 3, "sensitivity": 0.27}, "history": {"size": 1000}, "expire_after": "3d"}
)
"""A fleet has thousands of chances a minute to look strange, so an incident takes evidence that is strong and lasts."""
