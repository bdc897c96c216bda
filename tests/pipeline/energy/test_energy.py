"""The default's kernels, each against a slow and obvious twin."""

from dataclasses import replace

import numpy as np
import pytest
import skimage.data
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import mahalanobis
from skimage.color import rgb2lab
from skimage.data import coffee

import ifsce
from ifsce.pipeline.energy import choose_k, colors, descent, stages
from ifsce.pipeline.energy.colors import AREA, DEGREE, WEIGHT
from ifsce.pipeline.energy.confidence import doubt
from ifsce.pipeline.energy.contacts import contacts
from ifsce.pipeline.energy.graph import graph
from ifsce.pipeline.energy.search import Level, search
from ifsce.pipeline.energy.traits import traits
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
    ridge, dim = descent._FREE if k <= 3 else descent._STIFF
    offsets[:, 0] *= dim**0.5
    within = offsets.T * weights @ offsets
    within += (ridge * within.trace() / 3 + descent._FLAT) * np.eye(3)
    price = descent._PRICE * units.coherence**0.5
    shapes = [
        price * units.edges[own][:, ~own].sum() / np.sqrt(areas[own].sum() + descent._SPECK)
        + descent._FEE / np.sqrt(weights[own].sum() + descent._SPECK)
        for own in (labels == c for c in range(k))
    ]
    return np.log(np.linalg.det(within) / dim) / 3 + np.mean(shapes)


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


@pytest.mark.parametrize(("shape", "reach"), [((1, 1), 1), ((2, 9), 1), ((31, 40), 1), ((100, 141), 2)])
def test_a_small_image_has_all_its_contacts_counted(shape, reach):
    index = np.random.default_rng(0).integers(0, 8, shape, np.uint8)
    table = np.zeros((7, 7), int)
    np.add.at(table, tuple(pairs_of(index, reach).T), 1)
    expected = (table + table.T) * (1 - np.eye(7)) / max(2 * table.sum(), 1)
    points = np.zeros((6, 7), np.float32)
    np.testing.assert_allclose(contacts(index, points, np.count_nonzero(index))[0], expected, rtol=1e-6)
    np.testing.assert_allclose(points[DEGREE], expected.sum(axis=0), rtol=1e-6)


def test_the_graph_has_the_colours_and_contacts_of_the_pixels(histogram, units):
    colors, pairs = rgb2lab(histogram.colors / 255), pairs_of(histogram.index, 1)
    scatter = np.cov(colors.T, aweights=units.points[WEIGHT], ddof=0)
    scaled = (colors - units.points[WEIGHT] @ colors) / scatter.trace() ** 0.5
    np.testing.assert_allclose(units.points[:3].T, scaled, atol=1e-3)
    np.testing.assert_allclose(units.scatter, scatter / scatter.trace(), rtol=2e-3)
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
        assert len(set(moved)) < k or naive_energy(units, moved[level.of_unit]) > reached - 0.6 / bins


def test_the_search_finds_the_least_energy_of_all_partitions():
    histogram = order_free_histogram(picture(IMAGE), threshold=4000)
    units, bins = graph(histogram, space="lab"), histogram.bins().of_unit
    assert 6 <= bins.max() <= 10
    least = min(naive_energy(units, 2 * mask >> bins & 1) for mask in range(1, 2 ** bins.max()))
    assert search(histogram, units, 2, binned=True, seed=0).energy[0] == pytest.approx(least, abs=1e-4)


@given(seed=st.integers(0, 999))
def test_rivals_are_the_best_unlike_partitions_within_reach(histogram, units, seed):
    rng, level = np.random.default_rng(seed), Level(units, histogram.blocks(40))
    labels = np.where(
        rng.random((20, 40)) < rng.uniform(0, 0.1), 0, rng.integers(0, 3, (3, 40))[rng.integers(0, 3, 20)]
    )
    energy = rng.integers(0, 12, 20) * rng.choice([0.007, 0.04]) + rng.uniform(0, 1e-5, 20)
    found = descent.Descents(labels, energy, np.arange(20), np.zeros((20, 3, 3)))

    def are_alike(one, other):
        shared = np.eye(3)[labels[one]].T * level.graph.points[WEIGHT] @ np.eye(3)[labels[other]]
        return min(shared.max(axis=0).sum(), shared.max(axis=1).sum()) > 0.95

    rows = [np.flatnonzero(energy.round(4) == each)[-1] for each in np.unique(energy.round(4))]
    near = [row for row in rows[:8] if energy[row] < energy[rows[0]] + 0.15]
    rivals = [row for at, row in enumerate(near) if not any(are_alike(row, other) for other in near[:at])]
    for only_rivals, expected in (False, rows), (True, rivals[:3]):
        ranked = level.ranked(found, 3, only_rivals=only_rivals)
        np.testing.assert_array_equal(ranked.roughness, expected)
        np.testing.assert_array_equal(ranked.labels, labels[expected][:, level.of_unit])


def test_bins_are_divided_by_every_partition():
    rng = np.random.default_rng(0)
    bins, partitions = rng.integers(0, 5, 60), rng.integers(0, 3, (3, 60))
    expected = np.unique(np.c_[bins, partitions.T], axis=0, return_inverse=True)[1]
    np.testing.assert_array_equal(stages._refined(bins, partitions, 3), expected)


def test_partitions_count_once_and_need_every_class():
    one, renumbered, other, lacking = map(bytes, [(0, 1, 2, 0), (2, 0, 1, 2), (0, 1, 2, 2), (0, 2, 2, 0)])
    found = stages._different(np.array([*map(list, (one, lacking, other, renumbered))], np.uint8), 3)
    assert list(found.values()) == [renumbered, other]


def test_colours_in_a_metric_have_its_distances(units):
    roots, points = np.random.default_rng(0).normal(size=(2, 3, 3)), units.points[:3].T
    colors = units.in_metric(metrics := roots @ roots.mT)
    np.testing.assert_allclose(colors @ colors.T, points @ metrics.mean(axis=0) @ points.T, atol=1e-9)


def test_a_colour_weighs_more_the_further_it_lies_from_the_main_axis():
    rng = np.random.default_rng(0)
    points, counts = rng.normal(size=(50, 3)) @ rng.normal(size=(3, 3)), rng.integers(1, 999, 50)
    areas = counts / counts.sum()
    mean, covariance = areas @ points, np.cov(points.T, aweights=areas, ddof=0)
    faint = colors._FAINT * covariance.trace()
    inverse = np.linalg.inv(covariance + faint * np.eye(3))
    far = np.array([mahalanobis(point, mean, inverse) ** 2 for point in points])
    expected = areas * (1 + (far - ((points - mean) ** 2).sum(axis=1) / (covariance.trace() + faint)) / 8)
    for each, weights in (points, expected / expected.sum()), (points[:, :1] * [1, 2, -1], areas):
        np.testing.assert_allclose(colors.weighted(each, counts, counts.sum())[0][WEIGHT], weights, rtol=1e-6)


@given(gain=st.floats(0.05, 20), offset=st.floats(-100, 100))
def test_the_graph_of_a_grey_image_is_free_of_gain_and_offset(gain, offset):
    plain = order_free_histogram(picture(IMAGE[..., 1]), threshold=None)
    moved = replace(plain, colors=(plain.colors * gain + offset).astype(np.float32))
    np.testing.assert_allclose(graph(moved, space=None).points, graph(plain, space=None).points, atol=1e-4)


def test_the_traits_of_a_partition_are_those_of_its_pixels(histogram, units):
    labels = np.digitize(units.points[0], [-0.5, 0.5])
    pairs, pixel_labels = pairs_of(histogram.index, 1), labels[histogram.index - 1]
    pairs = np.concatenate([pairs, pairs[:, ::-1]])

    def between(a, b):
        one, other = IMAGE[pixel_labels == a], IMAGE[pixel_labels == b]
        across, apart = pairs[(labels[pairs] == (b, a)).all(axis=1)], one.mean(axis=0) - other.mean(axis=0)
        step = np.diff(histogram.colors[across], axis=1)[:, 0].mean(axis=0) @ apart / (apart @ apart)
        gap, deviations = apart @ apart, np.array([(one @ apart).std(), (other @ apart).std()])
        pooled = np.average(deviations**2, weights=[len(one), len(other)]) ** 0.5
        return min(step, 1), gap, gap / deviations.mean(), gap / pooled

    first, second = labels[pairs].T
    for own, found in enumerate(
        np.transpose(traits(units, labels, 3, histogram.colors, histogram.scatter[0] / IMAGE.size))
    ):
        area, least = (pixel_labels == own).mean(), np.min([between(own, c) for c in {0, 1, 2} - {own}], 0)
        assert found == pytest.approx([area, ((first == own) & (second != own)).mean() / area, *least], 0.01)


def test_the_spread_is_that_of_the_pixels(histogram, units):
    labels, unit = (units.points[0] > 0).astype(int), histogram.index.ravel() - 1

    def within(values):
        return sum(values[labels[unit] == c].var(axis=0).sum() * (labels[unit] == c).mean() for c in (0, 1))

    points, rgb = units.points[:3].T[unit].astype(float), histogram.colors[unit].astype(float)
    hues = within(rgb - rgb.mean(axis=1, keepdims=True))
    assert hues > choose_k._MOTLEY
    spread = np.log(within(points) / points.var(axis=0).sum() + choose_k._NEGLIGIBLE)
    assert choose_k.Spread(histogram, units)(labels) == pytest.approx(
        spread + hues / choose_k._MOTLEY - 1, 1e-4
    )


def test_doubt_follows_from_memberships_contacts_and_rivals(units):
    points, weights, areas = units.points[:3].T, units.points[WEIGHT], units.points[AREA]
    labels, shifted = (np.digitize(points[:, 0], cuts) for cuts in ([-0.5, 0.5], [-0.5, 0.3]))
    metric, energy = np.array([[2.0, 0.5, 0], [0.5, 1, 0], [0, 0, 3]]), np.array([0, 0.03 * np.log(3)])
    rivals = descent.Descents(np.array([labels, 2 - shifted]), energy, None, np.array([metric] * 2))
    confidence, bounds = doubt(units, rivals, 3)

    offsets, (own, other) = (
        points[:, None] - class_means(points, weights, labels),
        np.eye(3)[[labels, shifted]],
    )
    closeness = 1 / (offsets @ metric * offsets).sum(axis=2)
    memberships = closeness / closeness.sum(axis=1, keepdims=True)
    near = units.edges @ own + own * np.maximum(areas - units.edges.sum(axis=1), 0)[:, None]
    support = memberships * (near / near.sum(axis=1, keepdims=True) + 0.02) / np.sqrt(areas @ own)
    sure = (support * own).sum(axis=1) / support.sum(axis=1) * np.where(labels == shifted, 1, 0.75)
    mean = (areas @ sure + class_means(sure, areas, labels).mean()) / 2
    np.testing.assert_allclose(confidence, sure * mean**5, atol=1e-4)
    low, high = areas @ (own * memberships), areas @ np.maximum(own, memberships)
    expected = np.minimum(low, areas @ other), np.maximum(high, areas @ other)
    np.testing.assert_allclose(bounds.T, expected, atol=1e-4)


@pytest.mark.parametrize("k", [3, None])
def test_black_and_white_are_not_taken_for_shades_of_one_thing(k):
    image = skimage.data.astronaut()
    labels = ifsce.segment(image, k).labels
    assert set(labels[image.max(axis=2) < 10]).isdisjoint(labels[image.min(axis=2) > 240])
