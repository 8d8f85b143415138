"""The table and the picture of docs/choosing.md: python -m load_tests.choosing DATA PICTURE.png"""

from pathlib import Path

import click
import numpy as np
from matplotlib.figure import Figure

from aloof.engine.config import Config
from aloof.engine.detectors import GENERAL
from load_tests.quality import ranking_auc, tabular_sets
from load_tests.report import print_table, progress
from tests.support.engine import Stream

MARKED = 12


def scene():
    """A tight cluster, a loose one, a line and a small group, and points that are odd beside each."""
    random, along = np.random.default_rng(3), np.linspace(0, 1, 80)[:, None]
    line = [-4, 4] + along * [5, 1.5] + random.normal(0, 0.02, (80, 2))
    odd = [[-2.1, -2.4], [-1.5, 4.2], [-0.5, 1.2], [-5.5, 1], [5.5, 5.5], [5.55, 5.45]]
    clusters = [
        random.normal(at, size, (n, 2)) for at, size, n in (((-3, -3), 0.2, 150), ((3, 0), 1, 200), ((0, -5), 0.08, 6))
    ]
    return random.permutation(np.vstack([*clusters, line, odd]))


def draw(path):
    points, rows = scene(), -(-len(GENERAL) // 6)
    figure = Figure((13, 2.3 * rows), layout="constrained")
    for at, name in enumerate(GENERAL, 1):
        stream = Stream(kind="records", detector={"name": name})
        stream.ingest(points)
        ranking, axes = stream.ranking(), figure.add_subplot(rows, 6, at, xticks=[], yticks=[], title=name)
        order = np.lexsort((ranking.evidence, ranking.scores))
        shade = (np.searchsorted(ranking.scores[order], ranking.scores[order], "right") / len(points)) ** 4
        axes.scatter(*points[order].T, c=shade, s=7, cmap="viridis_r", vmin=0, vmax=1, linewidths=0)
        axes.scatter(*points[order[-MARKED:]].T, s=70, facecolors="none", edgecolors="crimson", linewidths=0.9)
    figure.savefig(path, dpi=100)


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("picture", type=click.Path(dir_okay=False))
@click.option("--only", multiple=True, type=click.Choice(list(GENERAL)))
def main(folder, picture, only):
    draw(picture)
    sets, rows = list(tabular_sets(folder)), []
    for name in only or GENERAL:
        progress(name)
        config = Config.read({"kind": "records", "detector": {"name": name}})
        most = config.detector.most_features()
        reduced = config.patched({"features": {"project": {"dimensions": min(most, 30)}}})
        aucs = [ranking_auc(config if values.shape[1] <= most else reduced, values, truth) for _, values, truth in sets]
        rows.append([f"`{name}`", f"**{np.mean(aucs):.3f}**", *(f"{auc:.2f}" for auc in aucs)])
    print_table(["ROC AUC", "Mean", *(name for name, *_ in sets)], sorted(rows, key=lambda row: row[1], reverse=True))


if __name__ == "__main__":
    main()
