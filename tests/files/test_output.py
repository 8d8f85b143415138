"""What is written a column at a time equals what the general tools write."""

import csv
import io

import numpy as np

from aloof.cli.output import write_rows
from aloof.formats.times import EARLIEST, LATEST, rfc3339s
from aloof.model.times import SECOND, rfc3339


def test_csv_equals_that_of_the_csv_module(capsys):
    random, count = np.random.default_rng(0), 5_000
    floats = (random.normal(size=count) * 10.0 ** random.integers(-9, 20, count)).tolist()
    edges = [0.0, -0.0, 1e-4, 9.9e-5, 1e16, 1e16 - 2, 5e-324, np.inf, None, 0, -7, 10**30, 10**400]
    texts = ["", "a", "a,b", 'say "a"', "two\nlines", " é ", None]
    kinds = [floats, edges, [None, 0, 3], texts, [*texts, *edges], [None]]
    rows = [[at, *(kind[random.integers(len(kind))] for kind in kinds)] for at in range(count)]
    header = ["row", "a,b", "c", "d", "e", "f", "g"]
    write_rows("csv", header, rows)
    csv.writer(expected := io.StringIO(), lineterminator="\n").writerows([header, *rows])
    assert capsys.readouterr().out.split("\n") == expected.getvalue().split("\n")


def test_many_times_are_written_as_each_alone():
    times = np.random.default_rng(0).integers(EARLIEST, LATEST, 1_000)
    times = np.r_[times, times // SECOND * SECOND, EARLIEST, LATEST, 0]
    assert rfc3339s(times) == list(map(rfc3339, times.tolist()))
