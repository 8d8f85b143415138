"""The pictures of a file, which is replayed as a stream that is then thrown away."""

from collections import Counter

import numpy as np
from msgspec import Struct

from aloof.engine.pipeline import Pipeline
from aloof.formats.incidents import incident_info
from aloof.formats.replies import ranked_point
from aloof.model import limits
from aloof.model.batch import Batch, Labels, Role
from aloof.model.controls import selects
from aloof.model.errors import InvalidInput, NotFound
from aloof.model.history import Run
from aloof.model.replies import IncidentInfo, RankedPoint
from aloof.model.roles import Roles
from aloof.model.verdicts import SCORED
from aloof.pictures.chart import Chart, ChartQuery, chart_of
from aloof.pictures.plane import Plane, plane_of

MOST_ENTITIES = 200
RANKED = 20


class FileEntity(Struct):
    labels: dict[str, str]
    incidents: int


class Analysis(Struct):
    """`entities` are those with the most incidents. The rest is of one: the first of them, or the one asked for.

    `scored` counts the points that came after warm-up. Records also get a `plane` and a `ranking` of the last window.
    """

    points: int
    scored: int
    opened: int
    fields: dict[str, Role]
    entities: list[FileEntity]
    incidents: list[IncidentInfo]
    chart: Chart
    plane: Plane | None
    ranking: list[RankedPoint]


def analyse(batch: Batch, pipeline: Pipeline, having: Labels, query: ChartQuery) -> Analysis:
    if not len(batch):
        raise InvalidInput("There are no rows.", "Send a header and at least one row.")
    parts = pipeline.ingest(batch)
    incidents = pipeline.incidents_of(parts)
    counts = Counter(incident.labels for incident in incidents)
    entities = sorted(batch.entities, key=lambda labels: -counts[labels])
    matching = [labels for labels in entities if selects(having, labels)]
    if not matching:
        raise NotFound("No row has these labels.", "Use labels as the analysis lists them.", field="label")
    chosen, runs = having if having in matching else matching[0], []
    for part in (part for part in parts if part.labels == chosen):
        runs.append(Run.starting(part, 0))
        runs[-1].extend(batch, part)
    plane, ranked, roles = None, [], Roles(pipeline.config)
    if pipeline.config.kind == "records":
        plane = plane_of(ranking := pipeline.awake([chosen])[0].rank())
        for seq in plane.seqs[:RANKED]:
            others = {name: cell for run in runs for name, cell in run.others_of(seq).items()}
            ranked.append(ranked_point(ranking, int(np.searchsorted(ranking.seqs, seq)), others))
    return Analysis(
        points=len(batch),
        scored=sum(int(np.count_nonzero(part.findings.flags & SCORED)) for part in parts),
        opened=len(incidents),
        fields={field.name: roles.of(key, field.role) for key, field in pipeline.fields.items()},
        entities=[FileEntity(dict(labels), counts[labels]) for labels in entities[:MOST_ENTITIES]],
        incidents=[incident_info(it) for it in incidents if it.labels == chosen][: limits.INCIDENT_PAGE],
        chart=chart_of(chosen, runs, query),
        plane=plane,
        ranking=ranked,
    )
