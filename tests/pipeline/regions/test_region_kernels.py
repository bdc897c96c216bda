"""Each kernel of `regions` against SciPy, scikit-image or plain NumPy."""

import os
import subprocess
import sys
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from skimage import data as photographs
from skimage.color import rgb2lab
from skimage.measure import label

from ifsce.pipeline.pixels.picture import Picture, picture
from ifsce.pipeline.regions import (
    basins,
    cues,
    diffusion,
    features,
    graph,
    hierarchy,
    network,
    planes,
    pyramid,
)
from ifsce.pipeline.regions.superpixels import _sharpen, histogram_of, superpixels

sides = st.integers(1, 12)


def random(*shape):
    return np.random.default_rng(shape).random(shape, np.float32)


def random_map(rows, columns):
    return (random(rows, columns) * 4).astype(np.int32) - 1


def random_pairs(nodes, tries):
    return graph.distinct((random(tries, 2) * nodes).astype(np.int32), nodes)[0]


def assert_same_partition(one, other):
    assert len({*zip(one.flat, other.flat, strict=True)}) == len({*one.flat}) == len({*other.flat})


@given(sides, sides)
def test_filters(rows, columns):
    values = random(3, rows, columns)
    weights = np.outer([1, 2, 1], [1, 2, 1])[None] / 16
    np.testing.assert_allclose(planes.blurred(values), ndimage.convolve(values, weights), atol=1e-6)
    framed = np.pad(values, [(0, 0), (1, 1), (1, 1)], "edge")
    np.testing.assert_array_equal(planes.framed(values), framed)
    even = np.pad(values, [(0, 0), (0, rows % 2), (0, columns % 2)], "edge")
    halved = even.reshape(3, -1, 2, even.shape[2] // 2, 2).mean(axis=(2, 4))
    np.testing.assert_allclose(planes.halved(values), halved, atol=1e-6)
    squares = sum(np.square(2 * each[:, 1:-1, 1:-1]) for each in np.gradient(framed, axis=(1, 2)))
    np.testing.assert_allclose(basins._slope(framed)[0] ** 2, np.tensordot([1, 4, 4], squares, 1), atol=1e-5)


def test_the_opponent_space_is_cielab_near_grey():
    rgb = (118 + 20 * random(5, 5, 3)).astype(np.uint8)
    found, expected = np.moveaxis(planes.opponent(rgb), 0, 2), rgb2lab(rgb)
    np.testing.assert_allclose(found - found[0, 0], expected - expected[0, 0], atol=0.6)


@given(sides, sides)
def test_halving_averages_the_kept_pixels(rows, columns):
    rgb, keep = (random(rows, columns, 3) * 256).astype(np.uint8), random(rows, columns) < 0.6
    half = pyramid._halved(Picture(rgb, keep))
    for row, column in np.ndindex(half.keep.shape):
        block = np.s_[2 * row : 2 * row + 2, 2 * column : 2 * column + 2]
        assert half.keep[row, column] == keep[block].any()
        if keep[block].any():
            np.testing.assert_allclose(half.rgb[row, column], rgb[block][keep[block]].mean(axis=0), atol=0.51)


@given(sides, sides)
def test_pieces(rows, columns):
    regions = random_map(rows, columns)
    found, count = graph.pieces(regions)
    expected = label(regions, background=-1, connectivity=1)
    assert_same_partition(found, expected)
    assert count == expected.max()


@given(sides, sides)
def test_cracks_borders_and_sums(rows, columns):
    regions, values = random_map(rows, columns), random(2, rows * columns)
    expected = {
        (row, column, down): (regions[row, column], regions[row + down, column + 1 - down])
        for row, column, down in np.ndindex(rows, columns, 2)
        if row + down < rows and column + 1 - down < columns
    }
    expected = {place: pair for place, pair in expected.items() if 0 <= min(pair) < max(pair)}
    assert {tuple(place): tuple(pair) for pair, place in zip(*graph.cracks(regions), strict=True)} == expected
    pairs, lengths = graph.adjacency(regions, 3)
    repeated = pairs.repeat(lengths[:, 0].astype(int), axis=0)
    assert sorted(repeated.tolist()) == sorted(map(sorted, expected.values()))
    member = regions.ravel() == np.arange(3)[:, None]
    totals = np.column_stack([member @ values.T, member.sum(axis=1)])
    np.testing.assert_allclose(planes.plane_sums(values, regions.ravel(), 3), totals, rtol=1e-5)


@given(st.integers(2, 30), st.integers(1, 60))
def test_a_round_takes_the_first_edges_that_boruvka_would(nodes, tries):
    pairs = random_pairs(nodes, tries)
    costs = random(len(pairs)) + 1
    matrix = coo_array((costs, pairs.T), (nodes, nodes)).tocsr()
    assert_same_partition(graph.components(pairs, nodes)[0], connected_components(matrix)[1])
    least = {costs[(pairs == node).any(axis=1)].min() for node in np.unique(pairs)}
    chosen = graph.cheapest(pairs, costs, nodes, 5)
    assert costs[chosen].tolist() == sorted(least)[:5]
    assert set(costs[chosen].tolist()) <= set(minimum_spanning_tree(matrix).data)


@given(sides, sides)
def test_each_basin_holds_one_minimum_and_its_pixels_lowest_neighbours(rows, columns):
    slope, parents = random(rows, columns), np.arange(rows * columns, dtype=np.int32)
    basins._drain(slope, parents)
    lowest = ndimage.minimum_filter(slope, footprint=ndimage.generate_binary_structure(2, 1))
    assert graph.number_sets(parents) == (lowest == slope).sum()
    basin_of = dict(zip(slope.flat, parents, strict=True))
    assert [basin_of[value] for value in lowest.flat] == parents.tolist()


def test_the_cost_of_merging_basins():
    pairs, areas = random_pairs(6, 12), 1 + 9 * random(6, 1)
    means, lengths = random(6, 3), 1 + random(len(pairs), 1)
    gaps = np.linalg.norm((means[pairs[:, 0]] - means[pairs[:, 1]]) * [1, 2, 2], axis=1, keepdims=True)
    expected = (gaps + 1) * areas[pairs].prod(axis=1) / areas[pairs].sum(axis=1) / lengths
    found = basins._costs(np.hstack([means * areas, areas]), pairs, lengths)
    np.testing.assert_allclose(found, expected[:, 0], rtol=1e-5)


@given(sides, sides)
def test_sharpening_neither_splits_nor_empties_a_region(rows, columns):
    regions, count = graph.pieces(random_map(rows, columns))
    hidden, rgb = regions < 0, (random(rows, columns, 3) * 256).astype(np.uint8)
    _sharpen(rgb, random(count, 3) * 255, graph.cracks(regions)[1], regions)
    np.testing.assert_array_equal(regions < 0, hidden)
    assert label(regions, background=-1, connectivity=1).max() == len(np.unique(regions[~hidden])) == count


def test_superpixels_know_their_scatter():
    rgb, index = (random(9, 8, 3) * 256).astype(np.uint8), (random_map(9, 8) + 1).astype(np.uint16)
    found = histogram_of(Picture(rgb, index > 0), index, 3)
    expected = sum(rgb[index == unit].var(axis=0).sum() * (index == unit).sum() for unit in (1, 2, 3))
    assert found.scatter[0] == pytest.approx(expected)


def test_memberships_are_those_of_fuzzy_c_means():
    points, centers, owners = random(3, 40), random(3, 2, 16), random_map(5, 8).ravel()
    squares = np.square(points[:, :, None] - centers.reshape(3, 1, -1)).sum(axis=0) + 0.1
    shares = 1 / ((squares[:, :, None] / squares[:, None]) ** (1 / (1.5 - 1))).sum(axis=2)
    found = cues._memberships(points, centers, 0.1, owners, 3).reshape(3, -1)
    np.testing.assert_allclose(found, (owners == np.arange(3)[:, None]) @ shares, rtol=1e-4)


@pytest.mark.parametrize(("halvings", "reach"), [(0, 0), (1, 3)])
def test_steps_across_borders(halvings, reach):
    values, (sides, places) = random(2, 12 >> halvings, 10 >> halvings), graph.cracks(random_map(12, 10))
    pairs, which = graph.distinct(sides, 3)
    signs = np.sign(sides[:, 1] - sides[:, 0]).astype(np.float32)
    full = np.pad(np.kron(values, np.ones((1 << halvings,) * 2)), [(0, 0), (9, 9), (9, 9)], "edge")
    expected = np.zeros((len(pairs), 2, 2))
    for (row, column, down), sign, border in zip(places, signs, which, strict=True):
        near, far = (full[:, 9 + row + by * down, 9 + column + by * (1 - down)] for by in (-reach, reach + 1))
        expected[border] += sign * (near - far), abs(near - far)
    found = cues._steps(values, halvings, reach, places, signs, which, len(pairs))
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_merged_borders_are_those_that_the_merged_regions_would_have():
    pixels = picture(photographs.coffee()[::6, ::6])
    units = superpixels(pixels)
    first = cues.measure(pixels, units)[0]
    merged, groups, _ = first.merged(first.pairs[::5].copy())
    index = np.append(0, groups + 1).astype(np.uint16)[units.index]
    direct = cues.measure(pixels, histogram_of(pixels, index, len(merged.inside)))[0]
    ours, theirs = np.lexsort(merged.pairs.T), np.lexsort(direct.pairs.T)
    np.testing.assert_array_equal(merged.pairs[ours], direct.pairs[theirs])
    np.testing.assert_allclose(merged.borders[ours], direct.borders[theirs], rtol=1e-4, atol=1e-2)
    np.testing.assert_array_equal(merged.inside[:, cues.AREA], direct.inside[:, cues.AREA])


def test_the_walk_is_a_power_of_a_stochastic_matrix():
    pairs, start, inertia = random_pairs(9, 20), random(9, 2, 16), random(9) + 0.1
    flows = random(len(pairs))
    matrix = coo_array((flows, pairs.T), (9, 9)).toarray()
    matrix = matrix + matrix.T + np.diag(inertia)
    expected = np.linalg.matrix_power(matrix / matrix.sum(axis=1, keepdims=True), 5) @ start.reshape(9, -1)
    found = diffusion._walk(start, inertia, pairs, flows, 5)
    np.testing.assert_allclose(found.reshape(9, -1), expected, atol=1e-5)


def named_features(regions, border, copies):
    """One border's features, without their floors."""
    inside, borders = regions.inside.astype(float), regions.borders.astype(float)
    area, frame, lengths = inside[:, cues.AREA], inside[:, cues.FRAME], borders[:, cues.LENGTH]
    means, along = inside / area[:, None], borders / lengths[:, None]
    small, large = sorted(regions.pairs[border], key=area.__getitem__)
    ends, whole = {"smaller": small, "larger": large}, area.sum() / copies

    def gap(one, other, name):
        one, other = one[..., features._GAPS[name]], other[..., features._GAPS[name]]
        is_histogram = name.endswith(("colours", "textons"))
        return np.square(one**0.5 - other**0.5 if is_histogram else one - other).sum(axis=-1)

    each = {f"gap in {name}": gap(*means[regions.pairs.T], name) for name in features._GAPS}
    one, other = means[regions.pairs.T][..., cues.COLOR]
    each["gap in lightness"], each["gap in chroma"] = np.add.reduceat((one - other).T ** 2, [0, 1])
    shift = 50 * (one / (one[:, :1] + 10) - other / (other[:, :1] + 10))
    each["gap in chromaticity"] = np.square(shift[:, 1:]).sum(axis=1)
    for kind, values in ("step", along[:, cues.STEP] ** 2), ("contrast", along[:, cues.CONTRAST]):
        for scale, (light, *chroma) in zip((1, 2, 4, 8), values.T.reshape(4, 3, -1), strict=True):
            each |= {f"lightness {kind} at {scale}": light, f"chroma {kind} at {scale}": sum(chroma)}
    textures = np.square(along[:, cues.TEXTURE_STEP]).T
    each["texture step at 4"], each["texture step at 8"] = np.add.reduceat(textures, [0, 5])
    each["straightness"] = np.square(along[:, cues.NORMAL]).sum(axis=1)
    for name, values in zip(
        ("weakest parts", "typical parts", "probability"), along[:, cues.STRENGTH].T, strict=True
    ):
        each[f"strength by {name}"] = values

    found = {name: values[border] for name, values in each.items()}
    touches = {side: (regions.pairs == region).any(axis=1) for side, region in ends.items()}
    touches["union"] = touches["smaller"] ^ touches["larger"]
    for side, own in touches.items():
        rim = frame[[ends[side]] if side in ends else [small, large]].sum()
        found[f"perimeter of the {side}"] = (lengths[own].sum() + rim) / whole**0.5
        found[f"frame share of the {side}"] = rim / (lengths[own].sum() + rim)
        for name, source in features._COMPARED.items():
            found[f"{name} around the {side}"] = np.average(each[source][own] ** 0.5, weights=lengths[own])
            found[f"least {name} around the {side}"] = each[source][own].min() ** 0.5
    for side, region in ends.items():
        found[f"area of the {side}"] = area[region] / whole
        for name, (against, weights) in product(
            ("colours", "textons"), [("picture", area), ("frame", frame)]
        ):
            found[f"{name} of the {side} against the {against}"] = gap(
                means[region], np.average(means, 0, weights), name
            )
    return found | {
        "length": lengths[border] / whole**0.5,
        "regions": len(area) / copies,
        "side of the picture": whole**0.5,
    }


@pytest.mark.parametrize("copies", [1, 2])
def test_each_feature_is_what_its_name_says(copies):
    pixels = picture(photographs.coffee()[::8, ::8])
    regions = cues.measure(pixels, superpixels(pixels))[0]
    diffusion.diffuse(regions, random(len(regions.pairs)) + 0.1)
    found = features.features(regions := regions.tiled(copies), copies)
    for border in range(0, len(regions.pairs), 17):
        named = named_features(regions, border, copies)
        expected = [named[name] + floor for name, floor in features.FLOORS.items()]
        np.testing.assert_allclose(found[:, border], expected, rtol=1e-3)


@given(sides, sides)
def test_responses_are_slopes_and_the_laplacian(rows, columns):
    plane = random(rows + 2, columns + 2)
    windows = np.lib.stride_tricks.sliding_window_view(plane, (3, 3)).reshape(rows, columns, 9)
    slopes = [windows[..., 8 - place] - windows[..., place] for place in (1, 3, 0, 2)]
    expected = np.abs([*slopes, ndimage.laplace(plane)[1:-1, 1:-1]])
    np.testing.assert_allclose(cues._responses(plane), expected, atol=1e-5)


def test_a_network_is_three_matrix_products():
    fitted = network.fitted().fine
    mean, deviation = fitted.scaling.T
    standard = (random(37, len(mean)) * 2 - 1) ** 5 * 6
    values = standard.clip(-network.CLIP, network.CLIP)
    for layer in fitted.first, fitted.second:
        values = np.maximum(values @ layer[:-1] + layer[-1], 0)
    expected = (values @ fitted.output[:-1] + fitted.output[-1])[:, 0].clip(-16, 16)
    found = fitted.odds(np.exp2(standard * deviation + mean).T)
    np.testing.assert_allclose(np.log2(found), expected, atol=1e-3)


@given(st.integers(2, 12), st.integers(1, 40))
def test_average_linkage_against_its_definition(nodes, tries):
    pairs = random_pairs(nodes, tries)
    values, lengths = random(2, len(pairs)).astype(float) + 0.1
    group = np.arange(nodes)
    for pair, mean in zip(
        *hierarchy._average_linkage(pairs.copy(), values * lengths, lengths.copy()), strict=True
    ):
        sides = np.sort(group[pairs])
        borders = {(a, b): (sides == (a, b)).all(axis=1) for a, b in sides if a != b}
        means = {key: np.average(values[part], weights=lengths[part]) for key, part in borders.items()}
        assert mean == pytest.approx(min(means.values())) == means[tuple(np.sort(group[pair]))]
        group[group == group[pair[0]]] = group[pair[1]]
    assert_same_partition(group, graph.components(pairs, nodes)[0])


def test_no_index_is_out_of_bounds_with_the_compiler_off():
    code = """
import numpy as np, ifsce
from ifsce.pipeline.regions import pyramid
pyramid.WORKING_PIXELS = 150
for shape in (9, 11), (27, 31), (1, 9), (9, 1):
    image = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    ifsce.segment(image, method="regions", mask=image[..., 0] > 20)
"""
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, check=True)
