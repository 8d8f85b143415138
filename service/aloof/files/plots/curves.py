"""ROC and precision-recall curves, averaged over the files."""

from pathlib import Path

import numpy as np
from sklearn.metrics import precision_recall_curve, roc_curve

from aloof.files.measures import Trial, measure
from aloof.files.plots.canvas import FAINT, caption, picture
from aloof.model.arrays import Floats
from aloof.model.errors import InvalidInput

_GRID = np.linspace(0, 1, 1_001)
_LINES = ("-", "--", ":", "-.")


def draw_curves(path: Path, name: str, trials: dict[str, list[Trial]]) -> None:
    drawn = {title: [trial for trial in runs if trial.has_both_classes] for title, runs in trials.items()}
    if not (files := next(iter(drawn.values()))):
        raise InvalidInput("There are no curves to draw: no file has both labels.", "Leave out --plot.")
    with picture(path, f"{name}: detectors compared", 5.4 + 0.2 * ((len(drawn) + 1) // 2)) as figure:
        roc, precision = figure.subplots(1, 2)
        for at, (title, runs) in enumerate(drawn.items()):
            found = measure(runs)
            label = f"{caption(title, 40)}: ROC AUC {found.roc_auc:.3f}, avg precision {found.average_precision:.3f}"
            color, line = f"C{at % 10}", _LINES[at // 10 % len(_LINES)]
            caught = np.mean([np.interp(_GRID, *roc_curve(run.truth, run.places)[:2]) for run in runs], axis=0)
            roc.plot([0, *_GRID], [0, *caught], line, color=color, label=label)
            precision.plot(_GRID[1:], np.mean([_precisions(run) for run in runs], axis=0), line, color=color)
        roc.plot([0, 1], [0, 1], ":", color=FAINT, label="chance")
        precision.axhline(float(np.mean([run.truth.mean() for run in files])), linestyle=":", color=FAINT)
        roc.set(title="ROC", xlabel="share of normal rows flagged", ylabel="share of anomalies caught")
        precision.set(title="Precision and recall", xlabel="share of anomalies caught", ylabel="precision")
        for axes in (roc, precision):
            axes.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.02))
        figure.legend(loc="outside lower left", ncols=2)


def _precisions(trial: Trial) -> Floats:
    """At the highest threshold that reaches each recall."""
    precision, recall, _ = precision_recall_curve(trial.truth, trial.places)
    reached: Floats = precision[::-1][np.searchsorted(recall[::-1], _GRID[1:])]
    return reached
