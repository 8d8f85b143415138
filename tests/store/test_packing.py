import numpy as np

from aloof.model import packing
from aloof.model.packing import pack, unpack


def test_large_arrays_are_spliced_in_as_the_encoder_would_write_them(monkeypatch):
    random = np.random.default_rng(0)
    table = random.random((40_000, 3))
    arrays = [table, table[:2], table.T, table[:, 1], random.integers(9, size=2**16 + 1, dtype=np.int32), table[:0]]
    packed = pack({"arrays": arrays})
    monkeypatch.setattr(packing, "_BLOCK", table.nbytes)  # Then none is large.
    assert packed == pack({"arrays": arrays})
    for array, read in zip(arrays, unpack(packed, dict[str, list[np.ndarray]])["arrays"], strict=True):
        np.testing.assert_array_equal(read, array, strict=True)
