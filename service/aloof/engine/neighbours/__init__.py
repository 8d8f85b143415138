"""Detectors that are formulas over the neighbour graph."""
