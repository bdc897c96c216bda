"""Images for the tests of several methods, and what every colour method's result must satisfy."""

import numpy as np
import pytest
from hypothesis import strategies as st

from ifsce import segment

PAINTS = np.array([[20, 20, 60], [200, 30, 30], [40, 190, 60], [240, 235, 220], [30, 90, 250]])
ODD_CASES = {
    "seed": st.integers(0, 999),
    "shape": st.sampled_from([(1, 1), (1, 50), (7, 3), (37, 53)]),
    "colors": st.sampled_from([1, 2, 3, 9, 40, 500]),
    "spread": st.sampled_from([2, 20, 256]),
    "kept": st.sampled_from([0, 0.5, 1, 1]),
    "k": st.sampled_from([None, 1, 2, 3, 9, 32]),
    "space": st.sampled_from(["rgb", "lab"]),
}
"""The arguments of `consistent_result`."""


def painted(k):
    """Stripes of k paints with a little noise, and the stripe of each pixel."""
    truth = np.arange(k).repeat(8)[:, None].repeat(60, axis=1)
    image = PAINTS[truth] + np.random.default_rng(k).normal(0, 4, (*truth.shape, 3))
    return image.clip(0, 255).astype(np.uint8), truth


def consistent_result(seed, shape, colors, spread, kept, k, **options):
    """Segment a random image under a random mask, and check the result against its pixels."""
    rng = np.random.default_rng(seed)
    image = rng.integers(0, spread, (colors, 3), np.uint8)[rng.integers(0, colors, shape)]
    keep = rng.random(shape) < kept
    image.flags.writeable = False
    result = segment(image, k, mask=keep, **options)

    assert result.labels.dtype == np.uint8
    np.testing.assert_array_equal(result.labels > 0, keep)
    assert set(result.labels[keep]) == set(range(1, result.k + 1))
    assert k is None or result.k == min(k, len(np.unique(image[keep], axis=0)))
    for label, (color, pixels) in enumerate(zip(result.colors, result.pixels, strict=True), 1):
        assert pixels == (result.labels == label).sum()
        np.testing.assert_allclose(color, image[result.labels == label].mean(axis=0), atol=0.501)
    assert (np.diff(result.colors @ [299, 587, 114]) >= 0).all()
    assert result.fractions.sum() == pytest.approx(int(keep.any()))
    np.testing.assert_array_equal((result.confidence > 0) & (result.confidence <= 1), keep)
    assert result.mean_confidence == pytest.approx(result.confidence.sum() / max(keep.sum(), 1), rel=1e-4)
    assert all(value is None or value >= 0 for value in result.validity.values())

    image = np.where(keep[..., None], image, rng.integers(0, 256, image.shape, np.uint8))
    np.testing.assert_array_equal(segment(image, k, mask=keep, **options).labels, result.labels)
    return result
