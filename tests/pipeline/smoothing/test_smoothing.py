from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import draw
from skimage.measure import label

import ifsce
from ifsce.pipeline.smoothing import small_pieces, speckle
from ifsce.settings import METHODS


def drawing(noise):
    """A disc, a box, a dot of 5 x 5 and two lines one pixel wide, and their classes."""
    truth = np.ones((90, 120), np.uint8)
    truth[draw.disk((45, 35), 25)] = truth[4, 10:100] = 2
    truth[15:60, 70:110] = truth[draw.line(70, 60, 86, 115)] = truth[80:85, 5:10] = 3
    colors = np.array([[0, 0, 0], [50, 60, 50], [190, 70, 60], [150, 180, 210]])
    image = colors[truth] + np.random.default_rng(0).normal(0, noise, (*truth.shape, 3))
    return image.clip(0, 255).astype(np.uint8), truth


def test_corners_dots_and_thin_lines_stay():
    image, truth = drawing(6)
    np.testing.assert_array_equal(ifsce.segment(image, 3, smooth=True).labels, truth)


@pytest.mark.parametrize("method", [name for name in METHODS if name != "regions"])
def test_every_colour_method_loses_its_speckle(method):
    image, _ = drawing(30)
    plain, smooth = (ifsce.segment(image, 3, method=method, smooth=on) for on in (False, True))
    assert smooth.k == plain.k
    assert label(smooth.labels).max() < label(plain.labels).max() / 4


def test_most_errors_from_noise_go():
    image, truth = drawing(35)
    plain, smooth = (ifsce.segment(image, 3, method="kmeans", smooth=on) for on in (False, True))
    assert (smooth.labels != truth).sum() < (plain.labels != truth).sum() / 2
    moved = smooth.labels != plain.labels
    np.testing.assert_allclose(smooth.confidence[~moved], plain.confidence[~moved], atol=0.026)
    assert smooth.confidence[moved].max() <= 0.5


def test_members_are_those_of_the_plain_method():
    image, _ = drawing(30)
    plain, smooth = (ifsce.segment(image, 3, method="ifsce-paper", smooth=on) for on in (False, True))
    np.testing.assert_equal(dict(smooth.members), dict(plain.members))


@given(st.integers(1, 20), st.integers(1, 20), st.sampled_from([1, 3, 20]), st.sampled_from([0, 0.5, 1]))
def test_no_class_is_lost_and_the_figures_describe_the_new_labels(rows, columns, k, kept):
    rng = np.random.default_rng([rows, columns])
    image, keep = rng.integers(0, 256, (rows, columns, 3), np.uint8), rng.random((rows, columns)) < kept
    plain, result = (ifsce.segment(image, k, method="kmeans", mask=keep, smooth=on) for on in (False, True))
    assert result.k == plain.k == result.labels.max()
    np.testing.assert_array_equal(result.labels > 0, keep)
    assert result.pixels.tolist() == np.bincount(result.labels.ravel())[1:].tolist()
    for number, color in enumerate(result.colors, 1):
        np.testing.assert_allclose(color, image[result.labels == number].mean(axis=0), atol=0.51)
    assert (np.diff(result.colors @ [0.299, 0.587, 0.114]) >= 0).all()
    assert ((result.bounds[:, 0] <= result.fractions) & (result.fractions <= result.bounds[:, 1])).all()
    assert not result.confidence[~keep].any()


def random_gaps(rng):
    """Between labels 0 to 3, as `despeckled` lays them out."""
    gaps = np.pad(rng.uniform(2000, 9000, (3, 3)), (1, 0), constant_values=np.inf)
    np.fill_diagonal(gaps, np.inf)
    return gaps


@given(st.integers(1, 9), st.integers(1, 9))
def test_the_vote_against_its_definition(rows, columns):
    rng = np.random.default_rng([rows, columns])
    rgb, gaps = rng.integers(0, 99, (rows, columns, 3), np.uint8), random_gaps(rng)
    labels = rng.integers(0, 4, (rows, columns), np.uint8)
    voted, expected = labels.copy(), labels.copy()
    speckle._vote(rgb.reshape(-1), np.pad(labels, 1), gaps, voted)
    for place, own in np.ndenumerate(labels):
        offsets = np.abs(np.indices(labels.shape) - np.reshape(place, (2, 1, 1)))
        if own and (touched := set(labels[offsets.sum(axis=0) == 1]) - {0, own}):
            gap = min(gaps[own, other] for other in touched)
            squares = np.square(rgb.astype(float) - rgb[place]).sum(axis=2)
            says = (1 - squares / gap).clip(0) ** 2 * (offsets.max(axis=0) <= 1)
            totals = np.bincount(labels.ravel(), says.ravel())[1:]
            expected[place] = own if totals[own - 1] == totals.max() else totals.argmax() + 1
    np.testing.assert_array_equal(voted, expected)


@given(st.integers(1, 24), st.integers(1, 24), st.sampled_from([0.25, 0.5, 0.8]))
def test_the_sieve_against_its_definition(rows, columns, commonest):
    rng = np.random.default_rng([rows, columns])
    rgb, gaps = rng.integers(0, 99, (rows, columns, 3), np.uint8), random_gaps(rng)
    labels = np.where(
        rng.random((rows, columns)) < commonest, 1, rng.integers(0, 4, (rows, columns), np.uint8)
    )
    means, pieces = rng.uniform(0, 99, (4, 3)), label(labels, connectivity=2)
    areas, class_of = np.bincount(pieces.ravel()), dict(zip(pieces.flat, labels.flat, strict=True))
    touches = [
        pair for grid in (pieces, pieces.T) for pair in zip(grid[1:].flat, grid[:-1].flat, strict=True)
    ]
    borders = Counter(touches + [pair[::-1] for pair in touches])

    def final_class(piece):
        larger = [(areas[other], other) for one, other in borders if one == piece and other]
        hosts = [(borders[piece, rank[1]], *rank) for rank in larger if rank > (areas[piece], piece)]
        if piece and hosts:
            host = max(hosts)[2]
            squares = np.square(rgb[pieces == piece].mean(axis=0) - means[class_of[host]]).sum()
            if areas[piece] * np.clip(squares / gaps[class_of[piece], class_of[host]], 0.25, 1) < 16:
                return final_class(host)
        return class_of.get(piece, 0)

    expected = np.take([final_class(piece) for piece in range(len(areas))], pieces)
    small_pieces.sift(rgb.reshape(-1), labels, means, gaps)
    np.testing.assert_array_equal(labels, expected)


@pytest.mark.parametrize(("shade", "side", "stays"), [(200, 4, True), (200, 3, False), (110, 6, False)])
def test_a_faint_piece_must_be_larger_than_a_clear_one(shade, side, stays):
    grey = np.zeros((40, 80), np.uint8)
    grey[:, 40:], grey[9 : 9 + side, 9 : 9 + side] = 200, shade
    labels = (grey > 100).astype(np.uint8) + 1
    means = np.outer([0, 0, grey[labels == 2].mean()], np.ones(3))
    assert (speckle.despeckled(np.dstack([grey] * 3), labels, means)[:, :40] == 2).any() == stays
