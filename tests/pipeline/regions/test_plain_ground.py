import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.ndimage import gaussian_filter

from ifsce import segment
from ifsce.pipeline.metrics import shared_pixels


def best_ious(labels, truth):
    shared = shared_pixels(labels, truth)
    return (shared / (shared.sum(axis=0) + shared.sum(axis=1, keepdims=True) - shared)).max(axis=0)


@settings(max_examples=25)
@given(seed=st.integers(0, 9999), noise=st.sampled_from([0, 1, 5]), is_jpeg=st.booleans())
def test_each_flat_shape_is_a_region(seed, noise, is_jpeg):
    rng, truth = np.random.default_rng(seed), np.zeros((300, 420), np.uint8)
    for number, (top, left, bottom, right) in enumerate(
        [(0, 0, 300, 280), (0, 280, 170, 420), (170, 280, 300, 420)], 1
    ):
        margins = rng.integers(8, 45, 4)
        truth[top + margins[0] : bottom - margins[1], left + margins[2] : right - margins[3]] = number
    colors = rng.integers(0, 256, (4, 3))
    colors[1:, seed % 3] = (colors[0, seed % 3] + 128) % 256
    image = Image.fromarray(rng.normal(colors[truth], noise).clip(0, 255).astype(np.uint8))
    if is_jpeg:
        image.save(file := io.BytesIO(), "JPEG", quality=85)
        image = Image.open(file)
    assert best_ious(segment(np.asarray(image), method="regions").labels, truth).min() > 0.9


@pytest.mark.parametrize(("ground", "contrast"), [(33000, 600), (200, -120)])
def test_each_of_hundreds_of_nuclei_is_a_region(ground, contrast):
    rng, (rows, columns) = np.random.default_rng(0), np.indices((560, 800))
    cells = rows // 40 * 20 + columns // 40
    y, x = rng.uniform(14, 26, (2, 280))[:, cells]
    truth = (cells + 1) * (np.hypot(rows % 40 - y, columns % 40 - x) < rng.uniform(7, 11, 280)[cells])
    glow = gaussian_filter((truth > 0) * rng.uniform(0.4, 1, 280)[cells], 1.2)
    image = ground + contrast * rng.normal(glow, 0.03)
    result = segment(image.astype(np.uint16), method="regions")
    assert np.mean(best_ious(result.labels, truth) > 0.6) > 0.99
    assert result.k < 290
