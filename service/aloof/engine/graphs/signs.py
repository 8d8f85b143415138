"""How far an edge's ends are from the power laws, and how far is too far."""

import numpy as np

from aloof.engine.graphs import egonets
from aloof.engine.graphs.egonets import DEGREE, FAN, TARGETS, TIES, TRIANGLES, E, Egonets, L, N, W, link_key, node_key
from aloof.engine.graphs.ids import find
from aloof.engine.graphs.sums import mean_and_variance, predict, total
from aloof.engine.jit import inlined, inner
from aloof.model.arrays import Floats

# The signs of an odd node: one side of one law each.
SIGNS = 5
FANNING, SPARSE, DENSE, HEAVY, DOMINANT = range(SIGNS)
# What is noted of each. END is 0 for the source and 1 for the target.
NOTES = 6
SCORE, END, FOUND, EXPECTED, NEIGHBOURS, LINK = range(NOTES)

_FLOORS = (40.0, 20.0, 8.0, 50.0, 50.0)
_MARGIN = 3.0
BLOCKS = 8
"""The highest score of each sign is kept for so many runs of edges, which together are half the window."""
# The places in a history's last row, which follows those of the signs.
_BLOCKS_DONE, _IN_BLOCK = 0, 1
_RUNNING, _USUAL = BLOCKS, BLOCKS + 1


def new_history() -> Floats:
    return np.zeros((SIGNS + 1, BLOCKS + 2))


@inlined
def _oddness(found: float, expected: float, unit: float) -> float:
    """OddBall's score, or 0 unless more was found than expected. All three are logarithms."""
    if not found > expected:
        return 0.0
    return float(np.exp(min(found - expected, 200.0)) * np.log1p(np.exp(found - unit) - np.exp(expected - unit)))


@inner
def read_signs(graph: Egonets, source: float, target: float, notes: Floats) -> None:
    """For an edge that is in the graph, note each sign at the end where it is stronger.

    A law's score counts as far as the pattern is there. Otherwise any hub would be a star, or a clique.
    """
    for sign in range(SIGNS):
        for note in range(NOTES):
            notes[sign, note] = 0.0
    if source == target:
        return
    one, other = find(graph.node_ids, node_key(source)), find(graph.node_ids, node_key(target))
    link = total(graph.weights, find(graph.link_ids, link_key(one, other)), 0)
    typical, variance = mean_and_variance(graph.laws, egonets.WEIGHTS)
    for end in range(2):
        node = other if end else one
        logs, degree = graph.logs[node], graph.nodes[node, DEGREE]
        links = degree + graph.nodes[node, TRIANGLES]
        for sign in range(SIGNS):
            law, x, y, unit = egonets.DENSITY, N, E, 0.0
            if sign == FANNING:
                law, x, y, share = egonets.FAN_OUT, TIES, FAN, 1.0 - end
            elif sign == SPARSE:
                share = (1 - end) * graph.nodes[node, TARGETS] / links
            elif sign == DENSE:
                # A node that only calls hubs has a dense egonet too, but is not their peer.
                share = 2 * links / ((degree + 1) * max(graph.nodes[one, DEGREE], graph.nodes[other, DEGREE]))
            else:
                law, x, y = (egonets.HEAVINESS, E, W) if sign == HEAVY else (egonets.DOMINANCE, W, L)
                share, unit = link / np.exp(logs[W] + 2 * np.sqrt(variance)) if link else 0.0, typical
            if share:
                found, expected = logs[y], min(predict(graph.laws, law, logs[x]), 200.0)
                score = share * (_oddness(expected, found, unit) if sign == SPARSE else _oddness(found, expected, unit))
                if score > notes[sign, SCORE]:
                    notes[sign, SCORE], notes[sign, END], notes[sign, NEIGHBOURS] = score, end, degree
                    notes[sign, FOUND], notes[sign, EXPECTED], notes[sign, LINK] = found, expected, link


@inlined
def strongest(notes: Floats) -> int:
    best = 0
    for sign in range(SIGNS):
        best = sign if notes[sign, SCORE] > notes[best, SCORE] else best
    return best


@inlined
def most_unusual(graph: Egonets, history: Floats, notes: Floats) -> tuple[int, float]:
    """The sign that is highest against its own threshold, and that ratio."""
    best, highest = 0, 0.0
    # The more that weights vary, the further the heaviest of many lies beyond the heaviest of a few.
    tail = np.exp(1.5 * np.sqrt(mean_and_variance(graph.laws, egonets.WEIGHTS)[1]))
    for sign in range(SIGNS):
        usual = history[sign, _USUAL] * (tail if sign >= HEAVY else 1.0)
        ratio = notes[sign, SCORE] / max(_FLOORS[sign], _MARGIN * usual)
        if ratio > highest:
            best, highest = sign, ratio
    return best, highest


@inner
def observe(history: Floats, notes: Floats, members: int) -> None:
    """What is usual is the median of the blocks' peaks: a steady hub sets it, and a burst does not."""
    for sign in range(SIGNS):
        history[sign, _RUNNING] = max(history[sign, _RUNNING], notes[sign, SCORE])
    history[SIGNS, _IN_BLOCK] += 1
    if history[SIGNS, _IN_BLOCK] < max(32, members // (2 * BLOCKS)):
        return
    done = int(history[SIGNS, _BLOCKS_DONE])
    history[SIGNS, _BLOCKS_DONE], history[SIGNS, _IN_BLOCK] = done + 1, 0
    for sign in range(SIGNS):
        history[sign, done % BLOCKS], history[sign, _RUNNING] = history[sign, _RUNNING], 0.0
        peaks = history[sign, : min(done + 1, BLOCKS)]
        history[sign, _USUAL] = 0.0
        for peak in peaks:
            reaching = 0
            for rival in peaks:
                reaching += rival >= peak
            if 2 * reaching >= len(peaks):
                history[sign, _USUAL] = max(history[sign, _USUAL], peak)
