"""Runs one config on one labelled recording."""

import numpy as np

from aloof.engine.config import Config
from aloof.files.measures import Trial, nab_tally
from aloof.files.recording import Progress, Recording, unwatched
from aloof.files.replay import Replay
from aloof.files.truth import Truth
from aloof.model.errors import InvalidInput
from aloof.model.verdicts import ALERT, OUTLIER, SCORED


def replay_trial(
    recording: Recording, config: Config, truth: Truth, learn_first: int | None = None, progress: Progress = unwatched
) -> Trial:
    """Rows that were only learnt are not measured. An anomaly during warm-up counts as missed."""
    if (learnt := learn_first or 0) >= len(recording):
        raise InvalidInput(f"No row follows the {learnt:,} that are learnt.", "Lower --learn-first.")
    replay = Replay(recording, config).run(progress, learn_first)
    alerts, times = replay.flagged(ALERT), recording.times()
    series = recording.entities().values() if config.kind == "series" else ()
    nab = [nab_tally(alerts[rows], truth.windows(rows, times), int(np.searchsorted(rows, learnt))) for rows in series]
    scores = np.where(replay.flagged(SCORED), replay.score, np.nan)
    return Trial(truth.anomalous[learnt:], scores[learnt:], replay.flagged(OUTLIER)[learnt:], nab)
