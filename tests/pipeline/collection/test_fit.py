"""Fitting shared classes to painted collections, and applying them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import cdist
from skimage.color import rgb2lab

from ifsce.pipeline.collection.fit import fit, palette_from, usable
from ifsce.pipeline.collection.kinds.table import Table
from ifsce.pipeline.collection.members import member
from ifsce.pipeline.collection.palette import Palette
from ifsce.pipeline.methods import margin_of, method_for
from ifsce.pipeline.pixels.picture import picture
from ifsce.pipeline.segment import apply, segment
from ifsce.settings import Settings

LESION, LEAF, PAPER = (125, 80, 35), (70, 140, 55), (225, 225, 220)


def field(rng, shape, width):
    smooth = gaussian_filter(rng.normal(size=shape), width)
    return smooth / smooth.std()


def scene(seed, colors, shares, gain=1.0, noise=4, shape=(96, 96), shading=0.04):
    """Shaded patches of these colours, and their labels from 1."""
    rng = np.random.default_rng(seed)
    heights = field(rng, shape, 7)
    labels = np.quantile(heights, np.cumsum(shares)[:-1].clip(0, 1), method="lower").searchsorted(heights)
    labels[labels < np.flatnonzero(shares)[0]] = np.flatnonzero(shares)[0]
    pixels = np.array(colors)[labels] * (1 + shading * field(rng, shape, 3))[..., None] * gain
    return (pixels + rng.normal(0, noise, pixels.shape)).clip(0, 255).astype(np.uint8), labels + 1


def fitted(images, k, **options):
    members = [member(picture(image), segment(image, k).labels) for image in images]
    return fit(usable(members) or members, Settings(k=k, **options))


def labelled(palette, image, mask=None, **options):
    return apply(method_for(Settings(**options), palette), image, mask)


def worst(palette, scenes):
    return min((labelled(palette, image).labels == truth).mean() for image, truth in scenes)


@pytest.mark.parametrize("diseased", [2, 4, 10])
def test_a_rare_class_is_found_and_gets_no_area_where_it_is_absent(diseased):
    shares = [(0.04, 0.46, 0.5) if n < diseased else (0, 0.5, 0.5) for n in range(12)]
    scenes = [scene(n, [LESION, LEAF, PAPER], each) for n, each in enumerate(shares)]
    palette = fitted([image for image, _ in scenes], 3)
    assert palette.light == "fixed"
    assert worst(palette, scenes) > 0.998


def test_spare_classes_do_not_spread_a_colour_over_an_image_that_lacks_it():
    scenes = [scene(n, [LESION, LEAF, PAPER], (0.1 * (n % 2), 0.5 - 0.1 * (n % 2), 0.5)) for n in range(8)]
    palette = fitted([image for image, _ in scenes], 8)
    lesions = np.unique(labelled(palette, scenes[1][0]).labels[scenes[1][1] == 1])
    assert len(palette.names) == 8
    assert np.isin(labelled(palette, scenes[0][0]).labels, lesions).mean() < 0.001


@pytest.mark.parametrize("k", [4, None])
def test_classes_that_never_share_an_image_stay_apart(k):
    colors = [(20, 20, 25), (40, 60, 200), (200, 50, 40), (230, 220, 60)]
    scenes = [scene(n, colors, np.eye(4)[[0, 1 + n % 3]].mean(axis=0)) for n in range(9)]
    assert worst(fitted([image for image, _ in scenes], k), scenes) > 0.99


@pytest.fixture(scope="module")
def changing():
    """Three greys, under lights in which one is darker than another was."""
    greys = np.outer([70, 115, 170], [1, 0.95, 0.9])
    scenes = [scene(n, greys, (0.3, 0.4, 0.3), gain) for n, gain in enumerate(np.linspace(0.6, 1.35, 10))]
    return greys, scenes, fitted([image for image, _ in scenes], 3)


def test_the_light_is_followed_on_evidence_and_only_if_allowed(changing):
    _, scenes, palette = changing
    assert palette.light == "follow"
    assert worst(palette, scenes) > 0.98
    fixed = fitted([image for image, _ in scenes], 3, light="fixed")
    assert fixed.light == "fixed"
    assert worst(fixed, scenes) < 0.8


@pytest.mark.parametrize("shares", [(0, 0.5, 0.5), (0.5, 0, 0.5), (0.5, 0.5, 0), (0.05, 0.05, 0.9)])
def test_following_the_light_invents_no_class(changing, shares):
    greys, _, palette = changing
    assert worst(palette, [scene(20, greys, shares)]) > 0.98


def test_the_light_of_an_image_is_that_of_its_painting(changing):
    greys, _, palette = changing
    dim, bright = (scene(30, greys, (0.3, 0.4, 0.3), gain, noise=0)[0] for gain in (0.7, 1.3))
    evened = [palette.lighting.relit(picture(each)).rgb for each in (dim, bright)]
    assert np.abs(np.subtract(*evened, dtype=float)).mean() < 3


@settings(max_examples=20)
@given(st.integers(0, 95), st.integers(0, 95), st.integers(1, 96), st.integers(1, 96))
def test_under_a_fixed_light_any_crop_gets_the_labels_of_the_whole(changing, top, left, rows, columns):
    _, scenes, palette = changing
    crop, image = np.s_[top : top + rows, left : left + columns], scenes[2][0]
    whole, part = (labelled(palette, each, light="fixed") for each in (image, image[crop]))
    np.testing.assert_array_equal(part.labels, whole.labels[crop])
    np.testing.assert_array_equal(part.confidence, whole.confidence[crop])


@pytest.mark.parametrize("noise", [20, 45])
def test_smoothing_a_window_with_its_margin_leaves_no_seam(noise):
    image, truth = scene(0, [LESION, LEAF, PAPER], (0.3, 0.4, 0.3), noise=noise, shape=(420, 420))
    palette, keep = fitted([scene(1, [LESION, LEAF, PAPER], (0.3, 0.4, 0.3))[0]], 3), image[..., 0] % 50 > 0
    whole, margin = labelled(palette, image, keep, smooth=True), margin_of(Settings(smooth=True), palette)[0]
    assert (whole.labels != truth)[keep].mean() < (labelled(palette, image).labels != truth)[keep].mean() / 2
    assert whole.pixels.tolist() == np.bincount(whole.labels.ravel())[1:].tolist()
    for start in 7, 60, 101:
        part = labelled(palette, image[start:, start:], keep[start:, start:], smooth=True).labels
        np.testing.assert_array_equal(
            part[margin:, margin:], whole.labels[start + margin :, start + margin :]
        )


def test_the_table_against_its_definition():
    rng = np.random.default_rng(0)
    points, weights = rgb2lab(rng.random((12, 3))).round(2), rng.uniform(0.1, 1, 12).round(2)
    lines = np.column_stack([points, weights]).astype(str).reshape(3, 4, 4)
    table = Table("lab", tuple(", ".join(map(" ".join, own)) for own in lines), 10.0, 30.0)
    image = rng.integers(0, 256, (100, 100, 3), np.uint8)
    distances = cdist(rgb2lab(image).reshape(-1, 3), points)
    support = (weights / (1 + (distances / 10) ** 2) ** 4).reshape(-1, 3, 4).sum(axis=2)
    second, best = np.sort(support)[:, 1:].T
    result = labelled(Palette.for_model(table, table.colors), image)

    # The lattice rounds a colour by up to two levels.
    is_clear, nearest = best > 1.6 * second, distances.min(axis=1)
    np.testing.assert_array_equal(result.labels.ravel()[is_clear], 1 + support.argmax(axis=1)[is_clear])
    assert not result.confidence.ravel()[nearest > 33].any()
    assert np.abs(result.confidence.ravel() - best / (best + second))[nearest < 27].mean() < 0.05


@pytest.mark.parametrize("method", ["ifsce", "kmeans"])
def test_a_palette_from_a_result_gives_that_result(method):
    image = scene(0, [LESION, LEAF, PAPER], (0.1, 0.5, 0.4), noise=14)[0]
    result = segment(image, 3, method=method)
    again = labelled(palette_from(picture(image), result), image)
    assert (again.labels == result.labels).mean() > 0.99
    np.testing.assert_array_equal(again.colors, result.colors)


@given(
    st.integers(0, 2**16),
    st.integers(1, 5),
    st.sampled_from([None, 1, 2, 3, 6]),
    st.sampled_from(["rgb", "lab"]),
    st.sampled_from(["auto", "follow"]),
)
def test_any_images_give_a_palette_that_reads_back_and_labels_them(seed, colors, k, space, light):
    rng = np.random.default_rng(seed)
    shades = rng.integers(0, rng.choice([2, 256]), (colors, 3), np.uint8)
    images = [shades[rng.integers(0, colors, rng.integers(1, 6, 2))] for _ in range(3)]
    palette = fitted(images, k, space=space, light=light)
    assert Palette.decode(palette.encode(), "it") == palette
    for image in images:
        result = labelled(palette, image)
        assert list(np.bincount(result.labels.ravel(), minlength=result.k + 1)) == [0, *result.pixels]
        assert ((result.confidence >= 0) & (result.confidence <= 1)).all()
        assert ((result.bounds[:, 0] <= result.fractions) & (result.fractions <= result.bounds[:, 1])).all()


def test_classes_that_differ_between_images_each_in_its_own_way_are_no_evidence_of_light():
    rng = np.random.default_rng(0)
    stains = [[rng.normal((120, 70, 150), 25), rng.normal((190, 130, 170), 25), PAPER] for _ in range(16)]
    images = [scene(n, colors, (0.3, 0.3, 0.4))[0] for n, colors in enumerate(stains)]
    assert fitted(images, 3).light == "fixed"


def test_light_that_falls_off_in_most_frames_is_taken_out_of_all():
    ramp = np.linspace(1, 0.55, 200)[:, None]
    greys = np.outer([130, 200], np.ones(3))
    scenes = [scene(n, greys, (0.1, 0.9), ramp, noise=2, shape=(200, 200), shading=0) for n in range(3)]
    palette = fitted([image for image, _ in scenes], 2)
    assert (palette.light, palette.falloff) == ("follow", "follow")
    assert worst(palette, scenes) > 0.99


def test_dim_objects_on_a_black_ground_keep_their_area_beside_bright_ones():
    scenes = [
        scene(n, np.outer([1, 90], np.ones(3)), (0.8, 0.2), gain, noise=0, shading=0.15)
        for n, gain in enumerate([1, 1, 0.35])
    ]
    images = [gaussian_filter(image, (2, 2, 0)) for image, _ in scenes]
    palette = fitted(images, 2)
    np.testing.assert_allclose([labelled(palette, image).fractions[1] for image in images], 0.2, atol=0.02)
