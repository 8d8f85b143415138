"""Streaming anomaly detection."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from aloof.client import Client, ClientError
    from aloof.engine.metrics.plugins import register_metric
    from aloof.estimator import OutlierDetector

__version__ = "0.1.0.dev0"
__all__ = ["Client", "ClientError", "OutlierDetector", "register_metric"]

_HOMES = {
    "Client": "client",
    "ClientError": "client",
    "OutlierDetector": "estimator",
    "register_metric": "engine.metrics.plugins",
}


def __getattr__(name: str) -> object:
    """Imports on first use, since numba and scikit-learn take seconds to load."""
    if name not in _HOMES:
        raise AttributeError(f"module 'aloof' has no attribute {name!r}")
    return getattr(import_module(f"aloof.{_HOMES[name]}"), name)
