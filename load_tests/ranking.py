"""`aloof rank` beside a script with pandas and scikit-learn, each as a whole process."""

from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from load_tests.cases import K, fastest_search
from load_tests.checks import check_close
from load_tests.processes import aloof, python
from load_tests.speed import Timings

TOP = 100
_SCRIPT = Path(__file__).parent / "peers" / "rank.py"


def write_csv(file: Path, points: np.ndarray, **more: np.ndarray) -> Path:
    pd.DataFrame(points).add_prefix("x").assign(**more).to_csv(file, index=False)
    return file


def race(points: np.ndarray, rounds: int, has_ties: bool = False) -> tuple[Timings, Timings]:
    """Ours and the script's. The two break ties differently, so with ties the lists need only nearly agree."""
    ours, theirs, rows, algorithm = Timings(), Timings(), range(len(points)), fastest_search(points)
    options = "--detector", "lof", "--k", K, "--scale", "none", "--top", TOP, "--format", "csv"
    with TemporaryDirectory() as folder:
        aloof("rank", write_csv(Path(folder) / "few.csv", points[:1_000]), *options)  # A first run compiles.
        file = write_csv(Path(folder) / "points.csv", points)
        for _ in range(rounds):
            ours.add_round(lambda _: aloof("rank", file, *options), rows, len(rows))
            theirs.add_round(lambda _: python(_SCRIPT, file, K, algorithm, TOP), rows, len(rows))
    for outputs in zip(ours.scores, theirs.scores, strict=True):
        found, expected = (pd.read_csv(BytesIO(output), index_col="row")["score"] for output in outputs)
        if len(found.index.intersection(expected.index)) < (0.95 * TOP if has_ties else TOP):
            raise SystemExit("aloof rank and scikit-learn list different rows.")
        if not has_ties:
            check_close("aloof rank", found.to_numpy(), expected[found.index].to_numpy())
    return ours, theirs
