"""Detectors that fit a model to the window now and then, and score points by that model."""
