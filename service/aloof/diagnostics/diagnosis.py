"""The way in for the service and the command."""

from aloof.diagnostics.report import Diagnostics
from aloof.diagnostics.sample import Subject


def diagnose(subject: Subject) -> Diagnostics:
    from aloof.diagnostics.measures import measure  # SciPy takes a while to load, and most servers never need it.

    return measure(subject)
