"""What an ensemble costs beside its members, and how well it ranks: python -m load_tests.ensembles DATA"""

from pathlib import Path

import click
import numpy as np

from aloof.engine.config import Config
from load_tests import paths
from load_tests.cases import Case
from load_tests.quality import ranking_auc, tabular_sets
from load_tests.report import machine, print_table, progress
from load_tests.speed import Timings

WINDOW = 4096


def cost(members):
    detectors = {name: {"name": name} for name in members} | {"ensemble": {"name": "ensemble", "members": members}}
    cases = {name: Case(name, {"kind": "records", "detector": detector}) for name, detector in detectors.items()}
    points = cases["ensemble"].points(2 * WINDOW + 40_000)
    engines, timings = (
        {name: paths.engine(case, points) for name, case in cases.items()},
        {name: Timings() for name in cases},
    )
    for engine in engines.values():
        engine(range(2 * WINDOW))
    for rows in paths.in_batches(range(2 * WINDOW, len(points)), 8000):
        for name, engine in engines.items():
            timings[name].add_round(engine, rows, 1000)
    ratio = min(timings[name].times_as_fast_as(timings["ensemble"]) for name in members)
    header = ["Points a second", *(f"`{name}`" for name in cases), "Cost over the dearest member's"]
    print_table(header, [[f"{WINDOW:,} x 8", *(it.shown_rate for it in timings.values()), f"{ratio:.2f}x"]])


def quality(folder):
    sets = list(tabular_sets(folder))

    def aucs(detector):
        progress(str(detector))
        config = Config.read({"kind": "records", "detector": detector})
        return np.array([ranking_auc(config, values, truth) for _, values, truth in sets])

    names = [member.name for member in Config.read({"detector": {"name": "ensemble"}}).detector.members]
    members = np.array([aucs({"name": name}) for name in names])
    rows = {f"`{how}`": aucs({"name": "ensemble", "combine": how}) for how in ("greedy", "mean", "max")}
    best = members.mean(axis=1).argmax()
    rows |= {"The mean of the members' AUCs": members.mean(axis=0), f"The best member, `{names[best]}`": members[best]}
    rows |= {"The best member on each set": members.max(axis=0), "`auto`": aucs({"name": "auto"})}
    print_table([f"Mean ROC AUC of {len(sets)} sets", ""], [[name, f"{row.mean():.3f}"] for name, row in rows.items()])


@click.command()
@click.argument("folder", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder):
    """With no FOLDER of labelled data, only the cost is measured."""
    where = machine()
    cost(["knn", "lof", "loop", "odin"])
    cost(["knn", "lof", "odin"])
    print(where)
    if folder:
        quality(folder)


if __name__ == "__main__":
    main()
