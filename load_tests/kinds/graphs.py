import numpy as np

from tests.support.graphs import edge_batch, graph_batch, traces, traffic


def edges(size):
    random, settings = np.random.default_rng(0), {"window": {"size": size}, "detector": {"name": "oddball"}}
    return settings, lambda points: edge_batch(traffic("scale-free", points, random, size // 4))


def graphs(size):
    random, settings = np.random.default_rng(0), {"window": {"size": size}, "detector": {"name": "substructure"}}
    return settings, lambda points: graph_batch(traces(points, random))


CASES = {"`oddball` on scale-free traffic": edges, "`substructure` on traces": graphs}
