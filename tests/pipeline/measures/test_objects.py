"""Objects against scikit-image, and tiles against the whole image."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from skimage import measure

import ifsce
from ifsce.pipeline.measures import tiles
from ifsce.pipeline.measures.calibration import Calibration
from ifsce.pipeline.measures.frames import Frame, around
from ifsce.pipeline.measures.objects import Ruler, class_labels, in_reading_order
from ifsce.pipeline.measures.pieces import MARGIN, number_pieces, sum_pieces
from ifsce.pipeline.measures.seams import across_seams
from ifsce.settings.units import PixelSize
from tests.heaps import ellipse, heaps

seeded = settings(derandomize=True, deadline=None, max_examples=30)


def blots(seed, shape, blur):
    """Labels from 0 to 3, and colours."""
    random = np.random.default_rng(seed)
    labels = ndimage.gaussian_filter(random.normal(size=(4, *shape)), (0, blur, blur)).argmax(axis=0)
    return labels.astype(np.uint8), random.integers(0, 256, (*shape, 3), np.uint8)


def measured(labels, classes, rgb=None, size=None, split=False):
    frame = Frame(0, 0, *labels.shape)
    pieces = sum_pieces(number_pieces(labels, classes, split), labels, frame, frame, rgb)
    return in_reading_order([Ruler(Calibration.of(size), frame).measure(pieces)])


def in_tiles(labels, classes, rgb, side, split):
    image = Frame(0, 0, *labels.shape)
    found = [
        tiles.tile_pieces(
            labels[tile.grown(MARGIN, image).within(image)],
            classes,
            split,
            image,
            tile,
            rgb[tile.within(image)],
        )
        for tile in image.tiles(*side)
    ]
    pieces, joined = [whole for whole, _ in found], across_seams([crossing for _, crossing in found])
    for group in tiles.groups_to_part(joined.box) if split else ():
        place = (window := around(joined.box[group])).within(image)
        pieces.append(tiles.parted(labels[place], classes, joined.first[group], image, window, rgb[place]))
    ruler = Ruler(Calibration.of(None), image)
    return in_reading_order(list(map(ruler.measure, pieces if split else [*pieces, joined])))


@seeded
@given(st.integers(0, 999), st.integers(1, 45), st.integers(1, 45), st.sampled_from([0, 0.7, 2, 5]))
def test_measures_are_those_of_regionprops(seed, rows, columns, blur):
    labels, rgb = blots(seed, (rows, columns), blur)
    ours = measured(labels, [1, 3], rgb)
    regions = measure.regionprops(measure.label(labels * (labels != 2), connectivity=2), rgb)
    oracle = {
        "class": lambda region: labels[*region.coords[0]],
        "pixels": lambda region: region.area,
        "row": lambda region: region.centroid[0],
        "column": lambda region: region.centroid[1],
        "length": lambda region: region.axis_major_length,
        "width": lambda region: region.axis_minor_length,
        "perimeter": lambda region: region.perimeter,
        "solidity": lambda region: region.solidity,
        "on_edge": lambda region: (np.array(region.bbox) == (0, 0, rows, columns)).any(),
    }
    for name, of in oracle.items():
        assert ours[name].tolist() == pytest.approx(list(map(of, regions)), rel=1e-9, abs=1e-6), name
    means = np.reshape([region.intensity_mean for region in regions], (-1, 3))
    assert np.abs(ours["color"] - means).max(initial=0) <= 0.5


def test_pixels_need_not_be_square():
    labels = blots(0, (60, 70), 3)[0]
    ours = measured(labels, [2], size=PixelSize(0.2, 0.5, "mm"))
    regions = measure.regionprops(measure.label(labels == 2), spacing=(0.5, 0.2))
    for name, theirs in ("area", "area"), ("length", "axis_major_length"), ("width", "axis_minor_length"):
        assert ours[name].tolist() == pytest.approx([region[theirs] for region in regions], abs=1e-6)
    # scikit-image has no such perimeter. A rectangle's runs through the centres of its outer pixels.
    rectangle = measured(np.ones((11, 31), np.uint8), [1], size=PixelSize(0.2, 0.5, "mm"))
    assert rectangle["perimeter"].tolist() == pytest.approx([2 * (10 * 0.5 + 30 * 0.2)])


def test_axes_follow_a_sheared_grid():
    labels, (down, across) = ellipse(20, 9, 0.4).astype(np.uint8), np.array([[0.3, 1.1], [0.9, 0.2]])
    metrics = np.reshape([down @ down, across @ across, down @ across], (3, 1, 1))
    frame = Frame(0, 0, *labels.shape)
    pieces = sum_pieces(number_pieces(labels, [1]), labels, frame, frame, None)
    ours = Ruler(Calibration("m", metrics), frame).measure(pieces)
    spread = np.linalg.eigvalsh(np.cov((np.argwhere(labels) @ [down, across]).T, bias=True))
    assert [ours["width"][0], ours["length"][0]] == pytest.approx(4 * np.sqrt(spread))


@seeded
@given(
    st.integers(0, 999),
    st.tuples(st.integers(1, 30), st.integers(7, 50)),
    st.sampled_from([0, 1, 3]),
    st.booleans(),
)
def test_tiles_give_the_objects_of_the_whole(seed, side, blur, split):
    labels, rgb = blots(seed, (50, 61), blur)
    whole, tiled = measured(labels, [1, 2], rgb, split=split), in_tiles(labels, [1, 2], rgb, side, split)
    for name in whole:
        np.testing.assert_allclose(tiled[name], whole[name], atol=1e-6, err_msg=name)


def test_heaps_on_seams_are_parted_as_in_the_whole():
    labels = (heaps(0, 60, aspects=(1, 2), side=400)[40:, 50:] > 0).astype(np.uint8)
    whole = measured(labels, [1], split=True)
    tiled = in_tiles(labels, [1], np.zeros((*labels.shape, 3), np.uint8), (90, 130), split=True)
    assert tiled["pixels"].tolist() == whole["pixels"].tolist()
    assert len(whole["pixels"]) > 3 * len(measured(labels, [1])["pixels"])


def test_classes_go_by_name_and_then_by_number():
    assert class_labels(["Leaf", "1", "3"], ["soil", "leaf", "weed", "1"]) == [2, 3, 4]
    with pytest.raises(ifsce.UsageError, match=r"no class 'lef'; the classes are 1 \(soil\), 2 \(leaf\)"):
        class_labels(["lef"], ["soil", "leaf"])
    with pytest.raises(ifsce.UsageError, match="soil is ignored"):
        class_labels(["1"], ["soil", "leaf"], [1])
