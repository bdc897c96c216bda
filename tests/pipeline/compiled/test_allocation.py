import numba
import numpy as np
import pytest

from ifsce.pipeline.compiled.allocation import with_quick_allocation


def arrays(like, n):
    np.empty(4 * n, np.int16)[:] = -1  # memory that the zeros may be given next
    zeros = np.zeros((n, 2, np.uint8(2)), np.int16), np.zeros(n), np.zeros((2, n), bool)
    filled = np.empty(like.shape, dtype=like.dtype)
    filled[:] = like
    return *zeros, filled


@pytest.fixture(scope="module")
def compiled():
    return numba.njit(with_quick_allocation(arrays))


@pytest.mark.parametrize("n", [0, 1, 70])
def test_arrays_are_as_numpy_makes_them(compiled, n):
    like = np.arange(3 * n, dtype=np.float32).reshape(n, 3)
    for ours, theirs in zip(compiled(like, n), arrays(like, n), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)
        assert ours.flags.c_contiguous


@pytest.mark.parametrize("n", [-1, 2**58])
def test_an_impossible_size_raises(compiled, n):
    with pytest.raises(MemoryError):
        compiled(np.zeros((1, 3), np.float32), n)


def extremes(a, b, c):
    return min(a, b), max(a, b), min(a, b, c), max(a, 2, b, c)


def test_min_and_max_are_as_in_python():
    compiled = numba.njit(with_quick_allocation(extremes))
    for numbers in (3, -1, 7), (np.uint8(200), np.uint8(3), np.int8(-5)), (1.5, np.nan, -4), (np.nan, 1.0, 3):
        np.testing.assert_array_equal(compiled(*numbers), extremes(*numbers))
