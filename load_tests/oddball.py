"""Edges a second on a window of 100,000, beside NetworkX: python -m load_tests.oddball"""

from time import perf_counter

import networkx as nx
import numpy as np

from load_tests.report import machine, print_table
from tests.support.engine import Stream
from tests.support.graphs import TRAFFIC, edge_batch, traffic

WINDOW, TIMED, NODES = 100_000, 20_000, 20_000


def engine(edges):
    pipeline = Stream(detector={"name": "oddball"}, window={"size": WINDOW}).pipeline
    pipeline.ingest(edge_batch(edges[:WINDOW]))
    batches = [edge_batch(edges[at : at + 1000]) for at in range(WINDOW, len(edges), 1000)]
    started = perf_counter()
    for batch in batches:
        pipeline.ingest(batch)
    return TIMED / (perf_counter() - started)


def change(graph, source, target, weight, sign):
    """Keeps each egonet's links and weight up to date. It fits no law and scores nothing."""
    if source == target:
        return
    graph.add_edge(source, target)
    link, nodes = graph[source][target], graph.nodes
    link["edges"], link["weight"] = link.get("edges", 0) + sign, link.get("weight", 0) + sign * weight
    links = sign if link["edges"] == (sign > 0) else 0
    grown = [(source, sign * weight), (target, sign * weight)]
    for third in nx.common_neighbors(graph, source, target):
        grown.append((third, sign * weight))
        if links:
            grown += [(a, links * graph[b][third]["weight"]) for a, b in ((source, target), (target, source))]
    for node, more in grown:
        nodes[node].update(links=nodes[node].get("links", 0) + links, weight=nodes[node].get("weight", 0) + more)
    if not link["edges"]:
        graph.remove_edge(source, target)


def networkx(edges):
    graph = nx.Graph()
    for edge in edges[:WINDOW]:
        change(graph, *edge, 1)
    started = perf_counter()
    for new, old in zip(edges[WINDOW:], edges, strict=False):
        change(graph, *new, 1)
        change(graph, *old, -1)
    return TIMED / (perf_counter() - started)


if __name__ == "__main__":
    where, rows = machine(), []
    for kind in TRAFFIC:
        edges = traffic(kind, WINDOW + TIMED, np.random.default_rng(0), NODES)
        ours, theirs = engine(edges), networkx(edges)
        rows.append([kind, f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:.1f}x"])
    print_table(["Edges a second", "`oddball`", "NetworkX, egonets only", "Ratio"], rows)
    print(where)
