"""OddBall on a NetworkX graph made afresh, and substructure by counting sets."""

from collections import Counter
from itertools import combinations

import networkx as nx
import numpy as np


def oddball(edges, scored, exact=False):
    """Scores of some of the edges. `exact` takes the whole egonet's eigenvalue, and not that of the node's links."""
    edges, graph = [edge for edge in edges if edge[0] != edge[1]], nx.Graph()
    for a, b, weight in edges:
        graph.add_edge(a, b, weight=weight + graph.get_edge_data(a, b, {"weight": 0})["weight"])
    facts = {}
    for node in graph:
        ego = nx.ego_graph(graph, node)
        matrix = nx.to_numpy_array(ego if exact else graph.edge_subgraph(graph.edges(node)))
        n, e, fan = len(ego) - 1, ego.size(), len({b for a, b, _ in edges if a == node})
        ties = 1 + sum(node in edge[:2] for edge in edges) - fan + e - n
        facts[node] = {
            "n": n,
            "e": e,
            "w": ego.size("weight"),
            "l": np.linalg.eigvalsh(matrix)[-1],
            "f": fan,
            "t": ties,
        }
    laws = {
        x + y: np.polyfit(*np.log([(it[x], it[y]) for it in facts.values() if it[y]]).T, 1)
        for x, y in ("ne", "ew", "wl", "tf")
    }
    logs = np.log([weight for *_, weight in edges])

    def odd(it, law, side=1, unit=1.0):
        y, e = it[law[1]] / unit, np.exp(np.polyval(laws[law], np.log(it[law[0]]))) / unit
        return max(y, e) / min(y, e) * np.log(abs(y - e) + 1) if side * (y - e) > 0 else 0.0

    def score(a, b):
        source, busiest = facts[a], max(facts[a]["n"], facts[b]["n"])
        signs = [odd(source, "tf"), odd(source, "ne", -1) * source["f"] / source["e"]]
        for it in (source, facts[b]):
            signs.append(odd(it, "ne") * 2 * it["e"] / (it["n"] + 1) / busiest)
            share = graph[a][b]["weight"] / it["w"] / np.exp(2 * logs.std())
            signs += [share * odd(it, law, 1, np.exp(logs.mean())) for law in ("ew", "wl")]
        return max(signs)

    return [score(a, b) if a != b else 0.0 for a, b, _ in scored]


def substructure(graphs, at):
    """The score of one among a full window of graphs, each a set of (source, target)."""
    others, calls = graphs[:at] + graphs[at + 1 :], graphs[at]
    counts = Counter(call for graph in graphs for call in graph)
    novelty = len(others) / 100 / (1 + sum(any(counts[call] == 1 for call in graph) for graph in graphs) / 4)

    def held(*piece):
        return sum(graph.issuperset(piece) for graph in others)

    expected = {(call,): np.inf for call in calls}
    frequent = [call for call in calls if held(call) >= 16]
    expected |= {(a, b): held(a) * held(b) / len(others) for a, b in combinations(frequent, 2)}
    for a, b, c in combinations([call for call in frequent if held(call) < len(others)], 3):
        least = min(held(x, y) * held(x, z) / held(x) for x, y, z in ((a, b, c), (b, a, c), (c, a, b)))
        if least >= 16 and nx.is_connected(nx.Graph([a, b, c])):
            expected[a, b, c] = least
    odd = {it: min(due / 16, novelty) / (held(*it) + 1) ** 4 for it, due in expected.items() if 2 * held(*it) < due}
    extra = sum(max(oddness for piece, oddness in odd.items() if call in piece) for call in calls)
    return extra / (extra + len(calls))
