"""Detectors that take neighbours by position, and compare what they read."""
