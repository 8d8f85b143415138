"""Works out which points a piece of feedback is about, and what they were blamed for."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from aloof.model.arrays import Floats
from aloof.model.batch import Labels
from aloof.model.categories import code_of
from aloof.model.controls import Allowance, Allowances, selects
from aloof.model.errors import InvalidInput, NotFound
from aloof.model.history import Run
from aloof.model.incidents import Incident
from aloof.model.limits import MAGNITUDE
from aloof.model.replies import Judgement
from aloof.store.base import Store
from aloof.streams.controls import entities_having
from aloof.streams.entries import Chunk, FeedbackEntry
from aloof.streams.incidents import find_incident
from aloof.streams.reading import opened
from aloof.streams.state import StreamState
from aloof.streams.workers import Workers

LEEWAY = 0.5
"""A point is like a normal one if it goes up to this much further from what was expected."""


@dataclass(frozen=True)
class Feedback:
    verdict: Judgement
    having: Labels
    about: int | str
    """A point's seq, or an incident's id."""


async def feedback_entry(feedback: Feedback, store: Store, workers: Workers, state: StreamState) -> FeedbackEntry:
    async def blamed(labels: Labels, first: int, last: int) -> Allowances:
        allowances: Allowances = {}
        for part in state.journals[labels].copy():
            if isinstance(part, Chunk) and (part.next_seq <= first or part.first_seq > last):
                continue
            if run := await opened(part, partial(store.fetch, state.log), workers):
                await workers.run(partial(_allow_run, allowances, run, first, last))
        return allowances

    if isinstance(seq := feedback.about, int):
        labels = _entity_of_point(state, feedback, seq)
        # Feedback on a point settles the new baseline that it led to, so the incident has to show it.
        reached = (baseline.incident for baseline in state.pipeline.entities[labels].tracker.state.baselines)
        name = next((it.id for it in reached if it.first_seq <= seq <= it.last_seq), None)
        return FeedbackEntry(labels, feedback.verdict, name, seq, seq, await blamed(labels, seq, seq))
    incident, _ = await find_incident(store, state.name, seq)
    if not selects(feedback.having, incident.labels) or incident.labels not in state.pipeline.entities:
        raise NotFound("The incident is of an entity with other labels.", "Leave the labels out.", field="label")
    if incident.cause == "silence":
        return FeedbackEntry(incident.labels, feedback.verdict, incident.id, 0, -1, {})
    allowances = await blamed(incident.labels, incident.first_seq, incident.last_seq) or _allow_peak(incident)
    # A detector grows used to a fault that lasts, so the points after the last outlier may be faulty too.
    last = state.pipeline.entities[incident.labels].seen - 1 if incident.end_seq is None else incident.end_seq
    return FeedbackEntry(incident.labels, feedback.verdict, incident.id, incident.first_seq, last, allowances)


def ambiguous(entities: int) -> InvalidInput:
    return InvalidInput(
        f"Each entity counts its own points, and {entities:,} entities match.",
        "Send the point's labels with its seq.",
        field="labels",
    )


def _entity_of_point(state: StreamState, feedback: Feedback, seq: int) -> Labels:
    chosen = entities_having(state, feedback.having)
    chosen = [labels for labels in chosen if len(labels) == len(feedback.having)] or chosen
    if len(chosen) > 1:
        raise ambiguous(len(chosen))
    seen = state.pipeline.entities[chosen[0]].seen if chosen else 0
    if seq >= seen:
        raise NotFound(f"There is no point {seq}: the entity has had {seen}.", "Use the seq of a result.", field="seq")
    kept = state.journals[chosen[0]].count(seen, state.pipeline.config.history.size)
    if feedback.verdict == "normal" and seq < seen - kept:
        raise NotFound(f"Point {seq} has left the history.", "Give the feedback on its incident.", field="seq")
    return chosen[0]


def _allow_run(allowances: Allowances, run: Run, first: int, last: int) -> None:
    seqs, blame = run.blame()
    wanted = (first <= seqs) & (seqs <= last)
    rows = run.table()[seqs[wanted] - run.first_seq]
    for name, *columns in zip(run.features, run.judged(rows).T, rows["expected"].T, blame[wanted].T, strict=True):
        if (allowance := _allowance(*columns)) != Allowance():
            allowances[name] = allowances.get(name, allowance) | allowance


def _allow_peak(incident: Incident) -> Allowances:
    """For when its points have left the history."""
    assert incident.explanation
    lead = incident.explanation.features[0]
    if isinstance(lead.value, str):
        return {lead.name: Allowance(texts=(code_of(lead.value),))}
    value, expected = np.array([[lead.value], [lead.expected]], np.float64)
    return {lead.name: _allowance(value, expected, value - expected)}


def _allowance(values: Floats, expected: Floats, deviations: Floats) -> Allowance:
    if (values > MAGNITUDE).any():
        return Allowance(texts=tuple(np.unique(values[~np.isnan(values + deviations)]).tolist()))
    leeway = LEEWAY * np.fmax(np.abs(deviations), np.abs(values - expected))
    highs, lows = np.fmax(values, expected + deviations) + leeway, np.fmin(values, expected + deviations) - leeway
    rise, fall = (
        np.fmax.reduce(highs[deviations > 0], initial=-np.inf),
        np.fmin.reduce(lows[deviations < 0], initial=np.inf),
    )
    return Allowance(float(rise), float(fall), bool((deviations == 0).any()))
