"""Synthetic streams for `aloof demo`."""
