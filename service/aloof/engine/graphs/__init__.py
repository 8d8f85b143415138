"""Detectors of graphs: one large graph that comes edge by edge, or many small ones."""
