"""Seeded traffic and traces, and batches of them."""

import numpy as np
from msgspec.structs import replace

from aloof.model.categories import code_of
from tests.support.engine import batch_of

TRAFFIC = ("random", "scale-free", "servers")


def _popular(random, count, nodes, power):
    chances = np.arange(1, nodes + 1) ** -power
    return random.choice(nodes, count, p=chances / chances.sum())


def traffic(kind, count, random, nodes=1000, spread=0.5):
    """Healthy edges, as (source, target, weight). `spread` is that of the weights' logarithms."""
    if kind == "servers":
        sources, targets = _popular(random, count, nodes, 0.5), nodes + _popular(random, count, nodes // 20, 1.2)
    else:
        sources, targets = (_popular(random, count, nodes, 0.8 if kind == "scale-free" else 0.0) for _ in range(2))
    weights = random.lognormal(0, spread, count).tolist()
    return [(f"n{a}", f"n{b}", w) for a, b, w in zip(sources.tolist(), targets.tolist(), weights, strict=True)]


def traces(count, random):
    """Healthy traces of three shapes, with optional and repeated calls."""
    shapes = [
        ("web>search, search>index", {"search>cache": 0.6, "search>spell": 0.2, "index>disk": 0.1}),
        ("web>cart, cart>db[read]", {"cart>cache": 0.5, "cart>prices": 0.4, "cart>db[write]": 0.3}),
        ("web>pay, pay>bank, pay>db[write]", {"pay>fraud": 0.7, "pay>mail": 0.5, "pay>bank#2": 0.2}),
    ]
    made = []
    for shape in random.choice(3, count, p=[0.5, 0.3, 0.2]):
        always, optional = shapes[shape]
        calls = [call for call, chance in {**optional, "web>auth": 0.5}.items() if random.random() < chance]
        made.append(", ".join([always, *calls, *calls[: random.integers(3)]]))
    return made


def text_batch(names, rows, seconds=None):
    """`names` are sorted. None is a missing value."""
    texts = {code_of(cell): cell for row in rows for cell in row if isinstance(cell, str)}
    values = [[code_of(cell) if isinstance(cell, str | None) else cell for cell in row] for row in rows]
    return replace(batch_of(values, seconds, names), texts=texts)


def edge_batch(edges, seconds=None):
    return text_batch(("source", "target", "weight"), edges, seconds)


def graph_batch(graphs, seconds=None):
    return text_batch(("edges",), [(graph,) for graph in graphs], seconds)
