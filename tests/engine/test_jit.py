import numba
import numpy as np
import pytest

from aloof.engine.jit import COMPILING, inner
from aloof.engine.order import select


@pytest.mark.skipif(not COMPILING, reason="Nothing is cached.")
def test_a_kernel_from_the_cache_can_be_compiled_into_a_caller():
    def median_by(chosen):
        return numba.njit(lambda values: chosen(values, 1))(np.array([3.0, 1.0, 2.0]))

    assert median_by(inner(select.py_func)) == 2  # By now it is in the cache.
    assert median_by(loaded := inner(select.py_func)) == 2
    assert loaded.stats.cache_hits
