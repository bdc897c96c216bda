"""The default's kernels, each against a slow and obvious twin."""

from itertools import combinations

import numpy as np
import pytest
import skimage.data
from hypothesis import given
from hypothesis import strategies as st
from skimage.color import rgb2lab
from skimage.data import coffee

import ifsce
from ifsce.pipeline.energy import choose_k, descent
from ifsce.pipeline.energy.confidence import doubt
from ifsce.pipeline.energy.contacts import contacts
from ifsce.pipeline.energy.graph import AREA, WEIGHT, graph
from ifsce.pipeline.energy.search import Level, search
from ifsce.pipeline.pixels.picture import picture
from ifsce.pipeline.units.order_free import UNITS, order_free_histogram

IMAGE = coffee()[::5, ::5]


@pytest.fixture(scope="module")
def histogram():
    return order_free_histogram(picture(IMAGE), threshold=None)


@pytest.fixture(scope="module")
def units(histogram):
    return graph(histogram, space="lab")


def pairs_of(index, reach):
    """(pairs, 2): all that lie twice the reach apart in a row or a column, and are both kept."""
    lines = [
        np.stack([each[: -2 * reach].ravel(), each[2 * reach :].ravel()], 1) for each in (index, index.T)
    ]
    pairs = np.concatenate(lines).astype(int)
    return pairs[pairs.all(axis=1)] - 1


def class_means(colors, weights, labels):
    return np.array(
        [np.average(colors[labels == c], 0, weights[labels == c]) for c in range(labels.max() + 1)]
    )


def naive_energy(units, labels):
    colors, weights, areas = units.points[:WEIGHT].T.astype(float), units.points[WEIGHT], units.points[AREA]
    offsets, k = colors - class_means(colors, weights, labels)[labels], labels.max() + 1
    within = offsets.T * weights @ offsets
    variance = within.trace() / 3
    share = (descent._RIDGE if k <= 3 else descent._STIFF_RIDGE) + (variance / descent._BEYOND_SHADING) ** 4
    ridge = share * variance + descent._INVISIBLE
    shapes = [
        descent._PRICE * units.edges[own][:, ~own].sum() / np.sqrt(areas[own].sum() + descent._SPECK)
        + descent._FEE / np.sqrt(weights[own].sum() + descent._SPECK)
        for own in (labels == c for c in range(k))
    ]
    return np.linalg.slogdet(within + ridge * np.eye(3))[1] / 3 + units.coherence * np.mean(shapes)


@given(
    seed=st.integers(0, 999),
    colors=st.sampled_from([1, 2, 31, 200, 5000]),
    spread=st.sampled_from([3, 30, 256]),
    threshold=st.sampled_from([None, 16, 900]),
)
def test_the_histogram_describes_its_pixels(seed, colors, spread, threshold):
    rng = np.random.default_rng(seed)
    paints = rng.integers(0, spread, (colors, 3)) + rng.integers(0, 257 - spread, 3)
    image, keep = paints.astype(np.uint8)[rng.integers(0, colors, (40, 50))], rng.random((40, 50)) < 0.8
    found = order_free_histogram(picture(image, keep), threshold=threshold)
    pixels, unit = image[keep].astype(float), found.index[keep] - 1
    distinct = len(np.unique(pixels, axis=0))

    np.testing.assert_array_equal(found.index > 0, keep)
    assert min(distinct, 32) <= len(found.counts) <= UNITS
    assert len(np.unique(np.c_[pixels, unit], axis=0)) == distinct
    np.testing.assert_array_equal(found.counts, np.bincount(unit))
    sums = np.stack([np.bincount(unit, channel) for channel in pixels.T], axis=1)
    np.testing.assert_allclose(found.colors, sums / found.counts[:, None], atol=1e-4)
    assert found.scatter[0] == pytest.approx(((pixels - found.colors[unit]) ** 2).sum(), abs=0.1)
    assert set(found.blocks(20)) == set(range(min(20, len(found.counts))))

    leaders, squares = [], ((found.colors[:, None] - found.colors) ** 2).sum(axis=2)
    for level, limit in zip(found.levels, found.thresholds, strict=True):
        for each in np.argsort(-found.counts, kind="stable"):
            leaders += [each] * bool((squares[each, leaders] >= limit).all())
        np.testing.assert_array_equal(level, squares[:, leaders].argmin(axis=1))


@pytest.mark.parametrize(("shape", "reach"), [((1, 1), 1), ((2, 9), 1), ((31, 40), 1), ((120, 161), 2)])
def test_a_small_image_has_all_its_contacts_counted(shape, reach):
    index = np.random.default_rng(0).integers(0, 8, shape, np.uint8)
    table = np.zeros((7, 7), int)
    np.add.at(table, tuple(pairs_of(index, reach).T), 1)
    expected = [*(table + table.T)[np.tril_indices(7, -1)], table.trace()]
    np.testing.assert_array_equal(contacts(index, 7, np.count_nonzero(index)), expected)


def test_the_graph_has_the_colours_and_contacts_of_the_pixels(histogram, units):
    colors, pairs = rgb2lab(histogram.colors / 255), pairs_of(histogram.index, 1)
    np.testing.assert_allclose(units.points[:3].T, colors - units.points[WEIGHT] @ colors, atol=0.03)
    np.testing.assert_allclose(
        units.scatter, np.cov(colors.T, aweights=units.points[WEIGHT], ddof=0), rtol=2e-3
    )
    dark = colors[:, 0] < 40
    assert 2 * units.edges[dark][:, ~dark].sum() == pytest.approx(
        (np.diff(dark[pairs]) != 0).mean(), rel=1e-5
    )
    step = (np.diff(colors[pairs], axis=1) ** 2).sum(axis=2).mean()
    assert units.coherence == pytest.approx(
        1 - step / 2 / colors[histogram.index - 1].var(axis=(0, 1)).sum(), rel=1e-3
    )


@pytest.mark.parametrize("k", [2, 3, 6])
@pytest.mark.parametrize("bins", [20, UNITS])
def test_a_descent_ends_where_no_move_gains(histogram, units, k, bins):
    level = Level(units, histogram.blocks(bins))
    starts = np.array([np.random.default_rng(seed).permutation(bins) % k for seed in range(3)])
    found = descent.descend(level.graph, starts, k)
    for start, labels, reached in zip(starts, found.labels, found.energy, strict=True):
        assert set(labels) == set(range(k))
        assert reached == pytest.approx(naive_energy(units, labels[level.of_unit]), abs=1e-4)
        assert reached < naive_energy(units, start[level.of_unit])
    for point in range(0, bins, bins // 10):
        moved = np.where(np.arange(bins) == point, (labels + 1) % k, labels)
        # The descent holds the metric still while it prices a move, and so may pass over a slight gain.
        assert len(set(moved)) < k or naive_energy(units, moved[level.of_unit]) > reached - 2e-3


def test_the_search_finds_the_least_energy_of_all_partitions():
    histogram = order_free_histogram(picture(IMAGE), threshold=4000)
    units, bins = graph(histogram, space="lab"), histogram.bins().of_unit
    assert 6 <= bins.max() <= 10
    least = min(naive_energy(units, 2 * mask >> bins & 1) for mask in range(1, 2 ** bins.max()))
    assert search(histogram, units, 2, spaces=["lab"], binned=True, seed=0).energy == pytest.approx(
        least, abs=1e-4
    )


def test_the_traits_of_a_partition_are_those_of_its_pixels(histogram, units):
    labels = np.digitize(units.points[0], [-15, 15])
    found = choose_k.traits(histogram, Level(units), labels, 3)
    colors, pairs = units.points[:3].T, pairs_of(histogram.index, 1)
    pairs = np.concatenate([pairs, pairs[:, ::-1]])
    means, pixel_labels = class_means(colors, units.points[WEIGHT], labels), labels[histogram.index - 1]
    steps, gaps, separations = [], [], []
    for a, b in combinations(range(3), 2):
        across, apart = pairs[(labels[pairs] == (a, b)).all(axis=1)], means[b] - means[a]
        steps.append(np.diff(colors[across], axis=1)[:, 0].mean(axis=0) @ apart / (apart @ apart))
        one, other = IMAGE[pixel_labels == a], IMAGE[pixel_labels == b]
        apart = one.mean(axis=0) - other.mean(axis=0)
        gaps.append(apart @ apart)
        separations.append(2 * gaps[-1] / ((one @ apart).std() + (other @ apart).std()))
    first, second = labels[pairs].T
    thinness = max(((first == c) & (second != c)).mean() / (pixel_labels == c).mean() for c in range(3))
    assert found == pytest.approx((thinness, min(steps), min(gaps), min(separations)), rel=0.01)

    offsets = [(w, colors - class_means(colors, w, labels)[labels]) for w in units.points[[WEIGHT, AREA]]]
    scatters = np.array([w @ (offset**2).sum(axis=1) + choose_k._INVISIBLE for w, offset in offsets])
    spread = np.mean(np.log(scatters) + (scatters / choose_k._MOTLEY - 1).clip(0))
    assert choose_k._spread(units.points, labels, 3) == pytest.approx(spread, abs=1e-4)


def test_doubt_follows_from_memberships_contacts_and_members(units):
    colors, weights, areas = units.points[:3].T, units.points[WEIGHT], units.points[AREA]
    labels, shifted = (np.digitize(colors[:, 0], cuts) for cuts in ([-15, 15], [-15, 8]))
    metric = np.array([[2.0, 0.5, 0], [0.5, 1, 0], [0, 0, 3]])
    confidence, bounds = doubt(units, labels, metric, np.array([1 + labels, 3 - shifted], np.uint8), 3)

    offsets, own, other = (
        colors[:, None] - class_means(colors, weights, labels),
        *np.eye(3)[[labels, shifted]],
    )
    closeness = 1 / (offsets @ metric * offsets).sum(axis=2)
    memberships = closeness / closeness.sum(axis=1, keepdims=True)
    near = units.edges @ own + own * np.maximum(areas - units.edges.sum(axis=1), 0)[:, None]
    support = memberships * (near / near.sum(axis=1, keepdims=True) + 0.02) * ((own + other) / 2 + 1)
    np.testing.assert_allclose(confidence, (support * own).sum(axis=1) / support.sum(axis=1), atol=1e-4)
    np.testing.assert_allclose(
        bounds[:, 0], np.minimum(areas @ (own * memberships), areas @ other), atol=1e-4
    )
    np.testing.assert_allclose(
        bounds[:, 1], np.maximum(areas @ np.maximum(own, memberships), areas @ other), atol=1e-4
    )


@pytest.mark.parametrize("k", [3, None])
def test_black_and_white_are_not_taken_for_shades_of_one_thing(k):
    image = skimage.data.astronaut()
    labels = ifsce.segment(image, k).labels
    assert set(labels[image.max(axis=2) < 10]).isdisjoint(labels[image.min(axis=2) > 240])
