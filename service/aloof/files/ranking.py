"""Scores each row of a recording against the others."""

from typing import NamedTuple

import numpy as np

from aloof.engine.config import Config
from aloof.engine.detectors import SampledKnn
from aloof.engine.detectors.base import DistanceDetector
from aloof.files.recording import Progress, Recording, unwatched
from aloof.files.replay import Replay, sliced
from aloof.model.arrays import Floats, Ints
from aloof.model.config import Needs
from aloof.model.errors import AloofError, InvalidInput
from aloof.streams.admission import require_fit_fields


class Ranks(NamedTuple):
    scores: Floats
    """By row. NaN for one that is not in its window at the end."""
    evidence: Floats
    """Orders rows with equal scores."""
    notes: list[str]


def rank_rows(recording: Recording, config: Config, progress: Progress = unwatched) -> Ranks:
    entities = recording.entities()
    fed, order = recording, np.arange(len(recording))
    if config.kind == "records" and not config.window.age and config.window.size >= max(map(len, entities.values())):
        fed, order = _fullest_first(recording)
    learning = _only_learning(fed, config)
    try:
        replay = Replay(fed, learning).run(lambda share: progress(share / 8))
    except AloofError as error:
        raise recording.locate(error, int(order[error.row or 0])) from None
    require_fit_fields(replay.pipeline.fields, config)
    if learning is not config and isinstance(config.detector, DistanceDetector):
        # A ranking uses no threshold, and to learn one takes as long as to rank thousands of rows.
        config = config.model_copy(update={"alerting": config.alerting.model_copy(update={"threshold": 1.0})})
    replay.pipeline.configure(config)
    (scores, evidence), done = np.full((2, len(recording)), np.nan), 0
    for labels, rows in fed.entities().items():
        if (entity := replay.pipeline.awake([labels])[0]).members:
            ranking = entity.rank()
            places = order[rows[ranking.seqs]]
            scores[places], evidence[places] = ranking.scores, ranking.evidence
        done += len(rows)
        progress((1 + 7 * done / len(recording)) / 8)
    if np.isnan(scores).all():
        remedy = "Give more rows, name a detector with a lower --k, or shorten --group-by."
        raise InvalidInput("There are too few rows to compare each with its neighbours.", remedy)
    return Ranks(scores, evidence, replay.notes())


def _only_learning(recording: Recording, config: Config) -> Config:
    """The replay's scores are not wanted, so the cheapest detector serves, unless they decide what is learnt."""
    if config.learn != "all" or config.detector.needs() != Needs():
        return config
    if config.detector.name == "auto" and not _is_plain(recording, config):
        return config
    cheapest = SampledKnn(name="sampled_knn", sample=1, rounds=1)
    return config.model_copy(
        update={"detector": cheapest, "features": config.features.model_copy(update={"project": None})}
    )


def _is_plain(recording: Recording, config: Config) -> bool:
    """Whether `auto` ranks by the rows alone. It also goes by what it has learnt for series, and to fill gaps."""
    features, first = config.features, recording.batches[0]
    is_full = all(batch.features == first.features and not np.isnan(batch.values).any() for batch in recording.batches)
    return is_full and config.kind == "records" and not features.project and features.shingle == 1


def holding_all(recording: Recording, config: Config) -> Config:
    """The config with a window that no row leaves."""
    size = max(config.window.size, *map(len, recording.entities().values()))
    try:
        return config.patched({"window": {"size": size}})
    except InvalidInput as error:
        remedy = "Split the file, or set --window to rank only its last rows."
        raise InvalidInput(f"A window cannot hold {size:,} rows. {error.cause}", remedy) from None


def _fullest_first(recording: Recording) -> tuple[Recording, Ints]:
    """Then no feature is late for want of a first value, and a gap is filled from the nearest row of all.

    Also returns where each row was.
    """
    filled = np.concatenate([np.count_nonzero(~np.isnan(batch.values), axis=1) for batch in recording.batches])
    is_full = np.empty(len(recording), np.bool_)
    for rows in recording.entities().values():
        is_full[rows] = filled[rows] == filled[rows].max()
    if is_full.all():
        return recording, np.arange(len(recording))
    sorted_rows = Recording(recording.arrived)
    for chosen in (is_full, ~is_full):
        for start, batch in recording.parts():
            if len(rows := np.flatnonzero(chosen[start : start + len(batch)])):
                sorted_rows.batches.append(sliced(batch, rows))
                sorted_rows.starts.append(len(sorted_rows) + len(rows))
    return sorted_rows, np.argsort(~is_full, kind="stable")
