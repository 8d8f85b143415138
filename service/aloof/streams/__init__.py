"""Joins engine and store: locks, cache, catch-up and recovery."""
