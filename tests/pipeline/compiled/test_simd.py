import numba
import numpy as np

from ifsce.pipeline.compiled import simd
from ifsce.pipeline.compiled.kernels import helper


def applied(function, values):
    @helper
    def each_row(rows):
        for row in range(len(rows)):
            simd.store(rows, (row,), function(simd.load(rows, (row,))))

    rows = values.astype(np.float32).reshape(-1, simd.WIDTH)
    numba.njit(lambda rows: each_row(rows))(rows)
    return rows.ravel()


def test_exp2_is_as_exact_as_float32():
    x = np.linspace(-126, 127, 1600, dtype=np.float32)
    np.testing.assert_allclose(applied(simd.exp2, x), np.exp2(x.astype(float)), rtol=4e-7)


def test_log2_is_as_exact_as_float32():
    x = np.exp2(np.linspace(-120, 120, 1600))
    np.testing.assert_allclose(applied(simd.log2, x), np.log2(x), rtol=2e-7, atol=4e-7)
