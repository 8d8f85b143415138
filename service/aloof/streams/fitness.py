"""Which samples a stream's detector cannot take. Points would be refused for these; telemetry only loses them."""

import numpy as np

from aloof.engine.config import Config
from aloof.model.arrays import Bools
from aloof.model.batch import Batch
from aloof.model.errors import InvalidInput
from aloof.streams.admission import most_features
from aloof.streams.intake_entries import Parcel

_POLE = 90


def unfit_rows(parcel: Parcel, config: Config) -> Bools:
    samples, joining, _ = parcel
    features = (len(joining.recipe.metrics) or len(joining.recipe.quantiles) + 1) if joining else 1
    unfit: Bools = np.full(len(samples), features > most_features(config))
    if joining and (latitudes := _latitudes(joining.recipe.metrics, config)):
        unfit |= np.isin(joining.parts, latitudes) & (np.abs(samples.values) > _POLE)
    return unfit & ~samples.stale


def _latitudes(metrics: list[str], config: Config) -> list[str]:
    """Those for which the detector refuses a value beyond the pole."""
    values, found = np.full((1, len(metrics)), _POLE + 1.0), []
    probe = Batch(0, np.zeros(1, np.int64), tuple(metrics), values, [()], np.zeros(1, np.int32), {}, {})
    for _ in metrics:
        try:
            config.detector.check_values(probe)
            break
        except InvalidInput as refusal:
            found.append(name := str(refusal.field))
            values[0, metrics.index(name)] = 0
    return found
