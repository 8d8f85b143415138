"""A config is refused with a cause, or else it scores points."""

import json
import random

import numpy as np
import pytest

from aloof.engine.config import Config
from aloof.engine.detectors import DETECTORS
from aloof.engine.distances import METRICS
from aloof.engine.entity import Entity
from aloof.engine.entity_state import EntityState
from aloof.engine.pipeline import Pipeline
from aloof.formats.batches import to_batch
from aloof.formats.read import read_table
from aloof.formats.replies import results_of
from aloof.model.errors import AloofError
from aloof.model.packing import pack, unpack
from aloof.streams.admission import admit, require_fit_fields
from tests.formats.reading import NOON
from tests.fuzz.mutation import spoil_data, survive

SCHEMA = Config.model_json_schema()
FIELDS = ["lat", "lon", "cpu", "sent_total"]
# A fit after every point is allowed, and with 1,000 trees takes minutes here.
CHOICES = {"metric": list(METRICS), "timezone": ["Europe/Berlin", "Pacific/Apia"], "refit_every": [25, 1000]}
DURATIONS = ["0.001ms", "1s", "10m", "1h", "36500d"]
NEEDED = {"regression": {"target": "cpu"}, "seasonal": {"period": 12}}
ROWS = 320
CPU_SECONDS = 300  # The first use of a detector may compile it.


def drawn(schema, rng, key=""):
    """A value that the schema allows, most often one at the very edge."""
    if "$ref" in schema:
        return drawn(SCHEMA["$defs"][schema["$ref"].rpartition("/")[2]], rng, key)
    if "anyOf" in schema:
        return drawn(rng.choice(schema["anyOf"]), rng, key)
    if choices := schema.get("enum") or CHOICES.get(key):
        return rng.choice(choices)
    if key == "members":
        return [detector(rng.choice(list(DETECTORS)), rng) for _ in range(rng.randint(1, 3))]
    match schema.get("type"):
        case "object" if "properties" in schema:
            settings = schema["properties"].items()
            return {key: drawn(it, rng, key) for key, it in settings if key != "detector" and rng.random() < 0.25}
        case "object":
            return {rng.choice(FIELDS): drawn(schema["additionalProperties"], rng)}
        case "array":
            return [drawn(schema["items"], rng) for _ in range(schema.get("minItems", 0) + rng.randrange(2))]
        case "integer" | "number" as kind:
            low, high = schema.get("minimum", 5e-324), schema.get("maximum", 1e308 if kind == "number" else 10**30)
            number = rng.choice([low, high, min(low + 1, high), min(low + 7, high), np.nextafter(1, 0).item()])
            return int(number) if kind == "integer" else number
        case "string":
            return schema.get("const") or rng.choice(DURATIONS if "examples" in schema else FIELDS)
        case "boolean":
            return rng.random() < 0.5
    return None


def detector(name, rng):
    return {**NEEDED.get(name, {}), **drawn(SCHEMA["$defs"][DETECTORS[name].__name__], rng), "name": name}


def settings_for(name, rng):
    return {**drawn(SCHEMA, rng), "detector": detector(name, rng)}


def points(config, seed):
    """With gaps, ties and extremes, and whichever texts the detector reads."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(ROWS, len(FIELDS))).round(rng.choice([0, 3])).tolist()
    rows = [{"time": 1_772_366_400 + 60 * at, **dict(zip(FIELDS, row, strict=True))} for at, row in enumerate(values)]
    for row in rows:
        row |= {name: f"n{rng.integers(9)}>n{rng.integers(9)}" for name in config.detector.needs().texts}
    for extreme in rng.choice([None, 1e100, -1e100, 5e-324, 50], 3):
        rows[rng.integers(ROWS)]["cpu"] = extreme
    return json.dumps(rows).encode()


def run(pipeline, seed):
    batch = to_batch(read_table(points(pipeline.config, seed), None), pipeline.fields, pipeline.config, NOON)
    admit(batch, pipeline, 0)
    try:
        assert all(results_of(batch, pipeline.ingest(batch)))
        for labels, entity in list(pipeline.entities.items())[:2]:
            Entity(labels, pipeline.config, unpack(pack(entity.state()), EntityState))
    except AloofError as late:
        raise AssertionError("Points that were admitted have to be scored") from late


def score_and_patch(case):
    settings, patch, seed = case
    pipeline = Pipeline(Config.read(settings))
    assert Config.stored(unpack(pack(pipeline.config.model_dump()), dict)) == pipeline.config
    run(pipeline, seed)
    if patch:
        require_fit_fields(pipeline.fields, config := pipeline.config.patched(patch))
        pipeline.configure(config)
        run(pipeline, seed + 1)


def test_every_whole_number_has_a_maximum():
    """One beyond 64 bits could not be stored."""
    kinds = []
    json.loads(json.dumps(SCHEMA), object_hook=kinds.append)
    whole = [kind for kind in kinds if kind.get("type") == "integer"]
    assert whole
    assert [kind for kind in whole if not {"maximum", "exclusiveMaximum"} & kind.keys()] == []


def test_spoilt_configs_and_patches(seed, times):
    rng = random.Random(seed)

    def read(settings):
        config = Config().patched(settings) if rng.random() < 0.5 else Config.read(settings)
        pack(config.model_dump())

    names = rng.choices(list(DETECTORS), k=1000 * times)
    survive(read, (spoil_data(settings_for(name, rng), rng) for name in names), AloofError)


@pytest.mark.stack
def test_configs_at_the_edge_of_what_is_accepted_score_points(seed, times):
    rng, names = random.Random(seed), list(DETECTORS)
    cases = (
        (settings_for(name, rng), rng.random() < 0.3 and settings_for(rng.choice(names), rng), rng.randrange(1000))
        for name in names * 3 * times
    )
    survive(score_and_patch, cases, AloofError, CPU_SECONDS)
