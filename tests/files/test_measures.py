import numpy as np
import pytest

from aloof.files.measures import Trial, measure, nab_tally, precision_at_n, runs


def flags(length, *rows):
    return np.isin(np.arange(length), rows)


# 100 rows, so the first 15 are probation. S(x) = -tanh(2.5 x), and S(-1) = 0.98661.
@pytest.mark.parametrize(
    ("alarms", "raw", "found", "false_alarms"),
    [
        ([], -1, 0, 0),
        ([14], -1, 0, 0),
        ([15], -1.11, 0, 1),
        ([40], 1, 1, 0),
        ([45, 46, 49], 0.84828 / 0.98661, 1, 0),  # S(-5/10), for the earliest only.
        ([49], 0.24492 / 0.98661, 1, 0),  # S(-1/10)
        ([50], -1 - 0.11 * 0.27085, 0, 1),  # S(1/9)
        ([40, 58, 99], 1 - 0.11 * 0.98661 - 0.11, 1, 2),  # S(9/9), and then too far to be excused.
    ],
)
def test_nab_against_worked_values(alarms, raw, found, false_alarms):
    assert nab_tally(flags(100, *alarms), [(40, 49)]) == (pytest.approx(raw, abs=1e-5), 1, found, false_alarms)


def test_nab_probation_is_at_most_750_rows_unless_more_were_only_learnt():
    assert nab_tally(flags(10_000, 749, 750), [(5, 9)]) == (-0.11, 0, 0, 1)
    assert nab_tally(flags(10_000, 749, 750), [], unscored=751) == (0, 0, 0, 0)


def test_nab_with_a_window_of_one_row():
    assert nab_tally(flags(100, 40, 41), [(40, 40)]) == (pytest.approx(0.89), 1, 1, 1)


def test_files_pool_their_counts_and_average_their_rankings():
    # Of the 2 x 3 pairs of an anomaly and a normal row, 4 are in order: the anomalies are 1st and 4th of 5.
    mixed = Trial(flags(5, 1, 4), np.array([np.nan, 1, 2, 3, 4]), flags(5, 3, 4), [nab_tally(flags(9), [(3, 4)])])
    perfect = Trial(flags(2, 1), np.array([0.0, 1]), flags(2, 1), [nab_tally(flags(9, 3), [(3, 4)])])
    healthy = Trial(flags(4), np.zeros(4), flags(4, 0), [nab_tally(flags(9, 5), [])])
    assert measure([mixed, perfect, healthy])._asdict() == pytest.approx(
        {
            "roc_auc": (4 / 6 + 1) / 2,
            "average_precision": ((1 + 2 / 4) / 2 + 1) / 2,
            "precision_at_n": (1 / 2 + 1) / 2,
            "f1": 2 / (2 + (2 + 1) / 2),
            "false_alarm_rate": 2 / 8,
            "nab": 100 * (-0.11 + 2) / 4,
            "windows_found": 1,
            "windows": 2,
            "false_alerts": 1,
        }
    )
    assert measure([healthy])[:6] == (None, None, None, None, 0.25, None)


def test_ties_at_the_edge_of_the_top_n_count_pro_rata():
    assert precision_at_n(flags(5, 0, 1), np.array([9.0, 1, 1, 1, 1])) == (1 + 1 / 4) / 2


def test_runs():
    assert runs(flags(6, 0, 2, 3, 5)) == [(0, 0), (2, 3), (5, 5)]
