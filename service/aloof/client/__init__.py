"""A typed client for the service. It does not load the engine."""

from aloof.client.errors import ClientError
from aloof.client.routes import Client

__all__ = ["Client", "ClientError"]
