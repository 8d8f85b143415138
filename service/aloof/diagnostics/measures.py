"""From a copy of a window to its diagnostics."""

from itertools import compress

import numpy as np

from aloof.diagnostics import clusters, features, geometry
from aloof.diagnostics.advice import advise
from aloof.diagnostics.report import Diagnostics, Dimension, Duplicates, FeatureShare, rounded
from aloof.diagnostics.sample import Subject, sampled, scaled, without_strays

_LEAST_FOR_CONTRAST = 3
_LEAST_FOR_DIMENSION = 2 * geometry.NEIGHBOURS


def measure(subject: Subject) -> Diagnostics:
    columns = subject.window.columns
    report = Diagnostics(dict(subject.labels), subject.matching, columns.shape[1], 0, len(subject.features))
    if report.members > 1:
        copies = np.unique(features.fingerprints(columns), return_counts=True)[1]
        report.duplicates = Duplicates(rounded(1 - len(copies) / report.members), int(copies.max()))
        report.constant_features = list(compress(subject.features, np.ptp(columns, axis=1) == 0))
        _measure_sample(subject, report)
    report.advice = advise(report, subject.config)
    return report


def _measure_sample(subject: Subject, report: Diagnostics) -> None:
    sample = sampled(subject.window)
    points, directions = scaled(subject, sample)
    report.sampled, bulk = len(points), without_strays(points)
    distinct = np.sort(np.unique(features.fingerprints(points.T), return_index=True)[1])
    if (variances := bulk.var(axis=0)).any():
        name = subject.features[variances.argmax()]
        report.heaviest_feature = FeatureShare(name, rounded(variances.max() / variances.sum()))
    if len(points) >= clusters.LEAST_ROWS:
        report.clusters = clusters.find_clusters(bulk)
    if len(distinct) < _LEAST_FOR_CONTRAST:
        return
    distances = geometry.distances_by_metric(points[distinct], directions[distinct])
    report.relative_contrast = {metric: geometry.relative_contrast(found) for metric, found in distances.items()}
    if len(distinct) >= _LEAST_FOR_DIMENSION:
        intrinsic = geometry.intrinsic_dimension(distances["euclidean"], int(np.count_nonzero(np.ptp(points, axis=0))))
        report.dimension = Dimension(intrinsic, geometry.principal_components(bulk)[1])
    if len(distinct) >= features.LEAST_ROWS:
        is_irrelevant = features.irrelevant(without_strays(points[distinct]))
        report.irrelevant_features = list(compress(subject.features, is_irrelevant))
