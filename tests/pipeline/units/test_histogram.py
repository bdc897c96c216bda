import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ifsce.pipeline.classes import LUMA
from ifsce.pipeline.methods import method_for
from ifsce.pipeline.pixels.picture import Picture, picture
from ifsce.pipeline.result import Result
from ifsce.pipeline.stages import records_after
from ifsce.pipeline.units.histogram import MAX_CLASSES, MAX_UNITS, histogram
from ifsce.settings import Settings
from tests import naive
from tests.paintings import painting


def check_against_algorithm_1(image, keep, threshold):
    found = histogram(picture(image, keep), threshold=threshold)
    pixels, units = image[keep], found.index[keep] - 1
    np.testing.assert_array_equal(found.index > 0, keep)
    assert found.thresholds[0] == threshold
    for level, its_threshold in zip(found.levels, found.thresholds, strict=True):
        np.testing.assert_array_equal(level[units], naive.jnd_bins(pixels, its_threshold))
    np.testing.assert_array_equal(found.counts, np.bincount(units))
    np.testing.assert_allclose(found.colors, naive.group_means(pixels, np.ones(len(units)), units), rtol=1e-6)
    assert found.scatter[0] == pytest.approx(((pixels - found.colors[units]) ** 2).sum(), rel=1e-4, abs=1e-3)
    assert len(found.counts) >= min(MAX_CLASSES, len(np.unique(pixels, axis=0)))
    assert found.index.dtype == np.min_scalar_type(len(found.counts))


@given(
    st.integers(0, 999), st.sampled_from([2, 9, 60, 256]), st.sampled_from([16, 99.5, 286, 900, 2400, 2e5])
)
def test_every_level_is_algorithm_1(seed, spread, threshold):
    rng = np.random.default_rng(seed)
    image = (rng.integers(0, spread, (40, 41, 3)) + rng.integers(0, 257 - spread, 3)).astype(np.uint8)
    check_against_algorithm_1(image, rng.random((40, 41)) < 0.8, threshold)


def test_sums_of_many_white_pixels_do_not_overflow():
    image = np.full((70, 70, 3), 255, np.uint8)
    image[60:, ::2] = 250, 0, 255
    check_against_algorithm_1(image, np.ones((70, 70), bool), 2400)


def test_a_distance_equal_to_the_threshold_starts_a_bin():
    image = np.array([[[0, 0, 0], [3, 4, 0]]], np.uint8)
    assert len(histogram(picture(image), threshold=25).bins().counts) == 2
    assert len(histogram(picture(image), threshold=25.5).bins().counts) == 1


@pytest.mark.parametrize("k", [1, 2, 5, 8])
def test_bins_are_the_coarsest_level_with_enough(k):
    image = np.random.default_rng(0).integers(100, 125, (30, 30, 3), np.uint8)
    found = histogram(picture(image), threshold=2400)
    halvings = (naive.jnd_bins(image.reshape(-1, 3), 2400 / 2**times) for times in range(12))
    expected = next(bins for bins in halvings if bins.max() + 1 >= k)
    np.testing.assert_array_equal(found.bins(k).of_unit[found.index.ravel() - 1], expected)


def test_noise_at_the_finest_threshold_is_binned_more_coarsely():
    image = np.random.default_rng(0).integers(0, 256, (300, 300, 3), np.uint8)
    found = histogram(picture(image), threshold=16)
    assert found.thresholds[0] > 16
    assert MAX_UNITS / 4 < len(found.counts) <= MAX_UNITS
    assert found.counts.sum() == 300 * 300


@pytest.mark.parametrize("method", ["ifsce", "ifsce-paper", "kmeans", "fcm-mcla", "regions"])
@pytest.mark.parametrize("smooth", [False, True])
def test_classes_have_the_colours_and_the_order_that_are_shown(method, smooth):
    rgb = painting(0, 3)[0]
    picture = Picture(rgb, np.ones(rgb.shape[:2], bool), display=255 - rgb)
    stages = method_for(Settings.of({"k": 3, "method": method, "smooth": smooth and method != "regions"}))
    result = Result(stages, records_after(stages, {stages.stages["picture"]: picture}).__getitem__)
    means = np.array([picture.shown[result.labels == label].mean(axis=0) for label in (1, 2, 3)])
    np.testing.assert_allclose(result.colors, means, atol=0.51)
    assert (np.diff(means @ LUMA) > 0).all()
