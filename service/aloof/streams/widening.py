"""A narrow request can be wide once it meets its entities: each row gets every feature, and a reply repeats names."""

import numpy as np

from aloof.engine.pipeline import Pipeline
from aloof.model import limits
from aloof.model.batch import Batch
from aloof.model.errors import TooLarge

NAME_CHARACTERS = 32 * limits.CELLS
_REMEDY = "Send smaller batches."


def require_bearable_width(batch: Batch, pipeline: Pipeline) -> None:
    if len(batch) * (len(pipeline.fields) + len(batch.new_fields)) * limits.NAME_LENGTH <= NAME_CHARACTERS:
        return
    cells, characters, sent = 0, 0, set(batch.features)
    for labels, rows in zip(batch.entities, np.bincount(batch.entity_of).tolist(), strict=True):
        features = sent.union(entity.features) if (entity := pipeline.entities.get(labels)) else sent
        cells += rows * len(features)
        characters += rows * (sum(map(len, features)) + sum(len(name) for name, _ in labels))
    if cells > limits.CELLS:
        raise TooLarge(f"With the features that these rows lack, they have more than {limits.CELLS:,} cells.", _REMEDY)
    if characters > NAME_CHARACTERS:
        raise TooLarge(f"Written out for each row, names take over {NAME_CHARACTERS:,} characters.", _REMEDY)
