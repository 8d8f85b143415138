"""Where the strangest rows lie among the others, and how far their scores stand out."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import StrMethodFormatter

from aloof.files.plots.canvas import BLUE, RED, caption, one_a_spot, picture
from aloof.files.recording import Recording
from aloof.model.arrays import Floats, Ints
from aloof.pictures.plane import principal_plane

_NUMBERED = 10


def draw_ranking(path: Path, name: str, recording: Recording, scores: Floats, strangest: Ints) -> None:
    with picture(path, f"{name}: the {len(strangest):,} strangest of {len(recording):,} rows", 5.6) as figure:
        plane, curve = figure.subplots(1, 2, width_ratios=(3, 2))
        _draw_rows(plane, recording, strangest)
        ordered = np.sort(scores[~np.isnan(scores)])[::-1]
        ranks = np.unique(np.geomspace(1, len(ordered), 2_000).round().astype(int))
        curve.plot(ranks, ordered[ranks - 1], color=BLUE, linewidth=1.4)
        curve.scatter(np.arange(len(strangest)) + 1, scores[strangest], 18, RED, zorder=3, linewidths=0)
        curve.set(xscale="log", xlabel="rank", ylabel="score", title="Scores, strangest first")
        curve.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        curve.tick_params(which="minor", labelbottom=False)


def _draw_rows(axes: Axes, recording: Recording, strangest: Ints) -> None:
    features = recording.features()
    if len(features) == 1:
        x, y, names = np.arange(len(recording), dtype=float), recording.values(features[0]), ["row", *features]
    elif len(features) == 2:
        (x, y), names = map(recording.values, features), features
    else:
        x, y = principal_plane(np.column_stack([recording.values(name) for name in features]))
        names = [f"first principal component of {len(features)} features", "second principal component"]
    dots = one_a_spot(x, y)
    axes.scatter(x[dots], y[dots], 8, BLUE, alpha=0.35, linewidths=0, rasterized=True)
    axes.scatter(x[strangest], y[strangest], 34, RED, edgecolors="white", linewidths=0.6)
    numbered: list[int] = []
    reach = [(np.nanmax(axis) - np.nanmin(axis)) / 40 for axis in (x, y)]
    for rank, row in enumerate(strangest[:_NUMBERED].tolist(), 1):
        if not any(abs(x[row] - x[other]) < reach[0] and abs(y[row] - y[other]) < reach[1] for other in numbered):
            numbered.append(row)
            axes.annotate(str(rank), (x[row], y[row]), (4, 4), textcoords="offset points", color=RED, weight="bold")
    axes.set(xlabel=caption(names[0]), ylabel=caption(names[1], 50), title="The rows, with the first ranks numbered")
