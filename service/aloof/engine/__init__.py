"""Scoring and learning, with no I/O or clock, so that a replay gives what the live run gave."""
