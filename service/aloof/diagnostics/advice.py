"""What the measures mean for a config.

With no labels, nothing here can know which points matter. So `change` is kept for a setting that cannot work on these
data, and `consider` says what the choice depends on.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from aloof.diagnostics.report import Advice, Cluster, Diagnostics
from aloof.engine.config import Config
from aloof.model.batch import field_key
from aloof.model.config import Needs
from aloof.model.errors import InvalidInput

_LEAST_MEMBERS = 100
_SMALL_GROUP = 0.1  # `auto` takes a smaller share of the window for outliers.
_TIGHT = 0.2  # Of the widest cluster's radius.
_LOW_CONTRAST = 0.5
_DOMINANT = 0.9
_WIDE = 100
_LEAST_NOISE = 3
_USUAL_K, _SMALL_K = 20, 5
_ONE_CENTRE = ("zscore", "grubbs", "mahalanobis")
_LOCAL = ("lof", "loop", "cof", "pinn")
_TO_AUTO = {"detector": {"name": "auto"}}


def advise(report: Diagnostics, config: Config) -> list[Advice]:
    """The most pressing first."""
    if report.members < _LEAST_MEMBERS:
        reason = f"Advice takes {_LEAST_MEMBERS} points, and the window holds {report.members}."
        return [Advice("data", "keep", "There are too few points for advice.", reason)]
    if len(report.constant_features or ()) == report.features:
        reason = "Every point in the window is the same, so there is nothing to choose settings by."
        return [Advice("data", "keep", "Check that the source is sending live values.", reason)]
    if (config.kind, config.detector.name) == ("series", "auto"):
        reason = "It judges each feature in a unit of its own, by its level and time of day, and has no k or metric."
        found = [Advice("detector", "keep", "Keep auto.", reason)]
    elif _sees_more(config):
        reason = "These measures take each point as plain numbers, and this config reads more into it."
        found = [Advice("detector", "keep", f"Keep {config.detector.name}.", reason)]
    else:
        rules = _detector, _k, _metric, _scale, _noise, _projection
        found = [_checked(advice, config) for rule in rules for advice in rule(report, config)]
    if constant := report.constant_features:
        reason = f"They add nothing to a distance until they change, which is then noticed: {_listed(constant)}."
        found.append(Advice("features", "keep", "Constant features can stay.", reason))
    return sorted(found, key=lambda advice: ("change", "consider", "keep").index(advice.action))


def _sees_more(config: Config) -> bool:
    """Text, places, relations, cycles, angles or shapes."""
    features, detector = config.features, config.detector
    return detector.needs() != Needs() or detector.name == "seasonal" or bool(features.angles) or features.shingle > 1


def _checked(advice: Advice, config: Config) -> Advice:
    """A patch that the rest of this config rules out is not offered."""
    try:
        config.patched(advice.patch or {})
    except InvalidInput:
        return replace(advice, patch=None)
    return advice


def _groups(report: Diagnostics) -> list[Cluster]:
    """The largest first. Empty unless there are several."""
    return report.clusters.groups if report.clusters and report.clusters.count > 1 else []


def _listed(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")


def _detector(report: Diagnostics, config: Config) -> Iterator[Advice]:
    name, groups = config.detector.name, _groups(report)
    tightest = min((group.radius for group in groups if group.radius), default=1.0)
    if groups and name in _ONE_CENTRE:
        reason = f"There are {len(groups)} clusters. {name} fits one centre, so it misses points that lie between them."
        yield Advice("detector", "consider", "Use auto if such points can occur.", reason, _TO_AUTO)
    elif config.kind == "series":
        reason = f"{name} does not follow a series' level or its time of day, and auto does."
        yield Advice("detector", "consider", "Use auto, unless the order of points means nothing.", reason, _TO_AUTO)
    elif tightest <= _TIGHT:
        reason = (
            f"One cluster is {1 / tightest:.3g} times as wide as another. A point just outside the tight one "
            "stands out only against its own neighbours' density."
        )
        if name in _LOCAL:
            yield Advice("detector", "keep", f"Keep {name}.", reason)
        else:
            text = "Use lof if such points matter, or give each cluster its own window with group_by."
            yield Advice("detector", "consider", text, reason, {"detector": {"name": "lof"}})
    elif groups and groups[-1].share < _SMALL_GROUP:
        reason = (
            f"A cluster holds only {groups[-1].share:.0%} of the points. auto takes a group of under a tenth for "
            "outliers, and knn takes one of more than k points for normal."
        )
        if name == "auto":
            patch = {"detector": {"name": "knn", "k": _k_within(groups[-1], report)}}
            yield Advice("detector", "consider", "Keep auto, or use knn if that cluster is normal.", reason, patch)
        else:
            yield Advice("detector", "consider", "Use auto if that cluster is a fault.", reason, _TO_AUTO)
    elif name == "outrank" and (noise := report.irrelevant_features):
        reason = f"It looks at subsets of the features, which suits data with irrelevant ones: {_listed(noise)}."
        yield Advice("detector", "keep", "Keep outrank.", reason)
    elif name == "auto":
        reason = "It is the best default on labelled tables, needs no k or metric, and suits what was measured here."
        yield Advice("detector", "keep", "Keep auto.", reason)
    else:
        reason = f"auto is the best default on labelled tables, and nothing measured here calls for {name}."
        yield Advice("detector", "consider", f"Use auto, unless {name} does better on your labels.", reason, _TO_AUTO)


def _k_within(group: Cluster, report: Diagnostics) -> int:
    return min(_USUAL_K, int(group.share * report.members) // 2)


def _k(report: Diagnostics, config: Config) -> Iterator[Advice]:
    if not (k := getattr(config.detector, "k", None)):
        return
    groups = _groups(report)
    usual = {"detector": {"k": _k_within(groups[-1], report) if groups else _USUAL_K}}
    if groups and k >= (smallest := round(groups[-1].share * report.members)):
        reason = f"It has about {smallest:,} points, so with k = {k} some of their neighbours lie in another cluster."
        yield Advice("k", "consider", "Lower k if the smallest cluster is normal.", reason, usual)
    elif k < _SMALL_K:
        reason = f"With k = {k}, as few as {k + 1} outliers that lie together are each other's neighbours, and hide."
        yield Advice("k", "consider", "Raise k.", reason, usual)
    else:
        reason = f"No cluster found is smaller than k, and it takes {k + 1} outliers together to hide each other fully."
        yield Advice("k", "keep", f"Keep k = {k}.", reason)
    if report.duplicates and (copies := report.duplicates.most_copies) > k:
        reason = f"One point occurs {copies:,} times. With k copies of itself as neighbours, a point looks normal."
        yield Advice("data", "consider", "If repeats are a fault, drop them at the source.", reason)


def _metric(report: Diagnostics, config: Config) -> Iterator[Advice]:
    metric, contrasts = getattr(config.detector, "metric", None), report.relative_contrast or {}
    contrast = contrasts.get(metric or "euclidean")
    if metric == "cosine" and report.features == 1:
        reason = "With one feature, the cosine metric sees only its sign."
        yield Advice("metric", "change", "Use euclidean.", reason, {"detector": {"metric": "euclidean"}})
    elif contrast is None or not report.dimension or not (metric or config.detector.name == "auto"):
        return
    elif contrast < _LOW_CONTRAST:
        reason = (
            f"The farthest point is only {contrast:.0%} further away than the nearest, so a deviation in a few "
            "features is lost among the others."
        )
        yield Advice("metric", "consider", "Score fewer features, or split them over several streams.", reason)
    elif metric:
        reason = f"It tells near from far: the farthest point is {1 + contrast:.3g} times as far as the nearest."
        yield Advice("metric", "keep", f"Keep {metric}.", reason)


def _scale(report: Diagnostics, config: Config) -> Iterator[Advice]:
    heaviest, settings = report.heaviest_feature, config.features
    uses_distance = config.detector.name == "auto" or getattr(config.detector, "metric", "cosine") != "cosine"
    varying = report.features - len(report.constant_features or ())
    if not (heaviest and heaviest.share >= _DOMINANT and uses_distance and varying > 1):
        return
    reason = f"{heaviest.name} makes up {heaviest.share:.0%} of the squared distances, so the others hardly count."
    if settings.scale == "none":
        text = "Scale the features, unless they share a unit."
        yield Advice("scale", "consider", text, reason, {"features": {"scale": "auto"}})
    elif len(set(settings.weights.values()) | {1.0}) > 1:
        yield Advice("scale", "consider", "Check that the weights are meant.", reason, {"features": {"weights": None}})


def _noise(report: Diagnostics, config: Config) -> Iterator[Advice]:
    noise, settings = report.irrelevant_features or [], config.features
    varying = report.features - len(report.constant_features or ())
    if len(noise) < max(_LEAST_NOISE, varying / 2) or config.detector.name in _ONE_CENTRE:
        return
    patch = {"exclude": [*settings.exclude, *noise]}
    if settings.include is not None:
        dropped = set(map(field_key, noise))
        patch = {"include": [name for name in settings.include if field_key(name) not in dropped]}
    reason = (
        f"{len(noise):,} of {varying:,} features are unrelated to any other, and blur the pattern in the rest: "
        f"{_listed(noise)}. Once left out, a fault in them goes unseen."
    )
    yield Advice(
        "features", "consider", "Leave out those that do not matter in themselves.", reason, {"features": patch}
    )


def _projection(report: Diagnostics, config: Config) -> Iterator[Advice]:
    is_reduced = getattr(config.features, "project", None) or config.detector.name == "pinn"
    if is_reduced or not report.dimension or report.features < _WIDE or not hasattr(config.detector, "k"):
        return
    # A small sample lies in few dimensions whatever its source.
    if (linear := report.dimension.linear) and 4 * linear <= min(report.features, report.sampled // 2):
        reason = (
            f"{linear} principal components hold 95% of the variance of {report.features:,} features. "
            "A point that is strange only outside them would be missed."
        )
        patch = {"features": {"project": {"method": "pca", "dimensions": linear}}}
        yield Advice("features", "consider", "Project the features if scoring is too slow.", reason, patch)
