import numpy as np
import pytest

from ifsce.pipeline.pixels.totals import unit_totals


@pytest.mark.parametrize("pixels", [0, 1, 8, 9, 17, 40_001])
def test_totals_are_those_of_each_units_pixels(pixels):
    rng = np.random.default_rng(pixels)
    rgb, index = rng.integers(0, 256, (pixels, 3)), rng.integers(0, 6, pixels, np.uint16)
    totals, squares = unit_totals(rgb.astype(np.uint8).ravel(), index, 5)
    expected = [[*rgb[index == unit].sum(axis=0), (index == unit).sum()] for unit in range(1, 6)]
    np.testing.assert_array_equal(totals, expected)
    assert squares == (rgb[index > 0] ** 2).sum()


def test_totals_outgrow_32_bits():
    pixels = 2**24 + 2**17
    totals, squares = unit_totals(np.full(3 * pixels, 255, np.uint8), np.ones(pixels, np.uint16), 1)
    assert (totals.tolist(), squares) == ([[255 * pixels] * 3 + [pixels]], 3 * 255**2 * pixels)
