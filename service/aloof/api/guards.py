"""Decides which requests get in."""

from fastapi import FastAPI

from aloof.settings import Settings


def add_guards(app: FastAPI, settings: Settings) -> None:
    pass
