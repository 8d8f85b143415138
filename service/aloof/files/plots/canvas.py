"""One look for all pictures, and ways to draw many points without losing the odd ones."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from aloof.model.arrays import Floats, Ints

INK, FAINT, BLUE, RED = "#1f2933", "#9aa5b1", "#2563a8", "#d1342f"
WIDTH, DPI = 12, 130
_STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": FAINT,
    "axes.formatter.limits": (-4, 8),
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.labelcolor": INK,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10.5,
    "date.converter": "concise",
    "figure.constrained_layout.h_pad": 0.07,
    "figure.constrained_layout.w_pad": 0.1,
    "font.size": 9.5,
    "grid.color": "#eceff2",
    "legend.frameon": False,
    "text.color": INK,
    "text.parse_math": False,  # A name may hold dollar signs.
    "xtick.color": FAINT,
    "xtick.labelcolor": INK,
    "ytick.color": FAINT,
    "ytick.labelcolor": INK,
}


@contextmanager
def picture(path: Path, title: str, height: float) -> Iterator[Figure]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # Such as a letter that the font lacks.
        figure = Figure((WIDTH, height), DPI, layout="constrained")
        figure.suptitle(caption(title, 110), x=0.008, ha="left", fontsize=13, fontweight="bold")
        yield figure
        figure.savefig(path)


def caption(text: str, longest: int = 80) -> str:
    text = "".join(mark if mark.isprintable() else " " for mark in text)
    return text if len(text) <= longest else f"{text[: longest // 2 - 2]}...{text[1 - longest // 2 :]}"


def pixel_columns(x: Floats) -> Ints:
    """Where each column of pixels starts, in an x that never falls."""
    return np.unique(np.searchsorted(x, np.linspace(x[0], x[-1], WIDTH * DPI)))


def outline(x: Floats, y: Floats) -> Ints:
    """The points that draw the same line as all would: the ends and extremes of each column of pixels."""
    if not len(present := np.flatnonzero(~np.isnan(y))):
        return present
    kept = set()
    for column in np.split(present, pixel_columns(x[present])[1:]):
        kept |= {column[0], column[-1], column[y[column].argmin()], column[y[column].argmax()]}
    return np.array(sorted(kept))


def one_a_spot(x: Floats, y: Floats) -> Ints:
    """One point for each spot of a fine grid that has any."""
    if not len(present := np.flatnonzero(np.isfinite(x) & np.isfinite(y))):
        return present
    across, up = (np.rint((axis - axis.min()) / (np.ptp(axis) or 1) * 500) for axis in (x[present], y[present]))
    return present[np.unique(across * 501 + up, return_index=True)[1]]
