import numpy as np
import pytest
from numba import njit

from aloof.engine.order import quantile


@njit
def quantile_of(values, share):
    return quantile(values, share)


@pytest.mark.parametrize("distinct", [1, 3, 10**9])
@pytest.mark.parametrize("count", [1, 2, 7, 500])
def test_quantiles_agree_with_numpy(count, distinct):
    values = np.random.default_rng(0).integers(0, distinct, count).astype(float)
    for share in (0.0, 0.02, 0.5, 0.75, 1.0):
        assert quantile_of(values.copy(), share) == pytest.approx(np.quantile(values, share), rel=1e-12)
