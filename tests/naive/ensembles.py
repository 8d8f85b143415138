"""Normalisation and greedy selection, from their definitions."""

import numpy as np
from scipy import stats


def normalised(how, known, scores):
    mean, spread = np.mean(known), np.std(known, ddof=1)
    if how == "linear":
        scaled = (scores - min(known)) / np.ptp(known)
    elif how == "rank":
        scaled = np.array([np.sum(known < score) for score in scores]) / (len(known) - 1)
    elif how == "gaussian":
        scaled = 2 * stats.norm.cdf(scores, mean, spread) - 1
    else:
        law = stats.gamma((mean / spread) ** 2, scale=spread**2 / mean)
        scaled = (law.cdf(scores) - law.cdf(mean)) / law.sf(mean)
    return np.clip(scaled, 0, 1)


def greedy(raw, scaled):
    count, top, depth = len(raw[0]), set(), 0
    while len(top) < 0.01 * count:
        top |= {np.argsort(-scores, kind="stable")[depth] for scores in raw}
        depth += 1
    target = np.array([at in top for at in range(count)], float)
    weights = np.where(target, 1 / len(top), 1 / (count - len(top)))

    def similarity(one, other):
        (a, both), (_, b) = np.cov(one, other, aweights=weights)
        return both / np.sqrt(a * b)

    def output(chosen):
        return np.mean([scaled[at] for at in chosen], axis=0)

    chosen = [max(range(len(raw)), key=lambda at: similarity(scaled[at], target))]
    unused = [at for at in range(len(raw)) if at not in chosen]
    while unused:
        unused.remove(trial := min(unused, key=lambda at: similarity(scaled[at], output(chosen))))
        if similarity(output([*chosen, trial]), target) > similarity(output(chosen), target):
            chosen.append(trial)
    return chosen
