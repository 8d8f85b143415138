"""Decides which requests get in, from their method, path and headers alone."""

from fastapi import FastAPI

from aloof.api.guards.gate import Gate
from aloof.settings import Settings


def add_guards(app: FastAPI, settings: Settings) -> None:
    app.add_middleware(Gate, settings=settings)
