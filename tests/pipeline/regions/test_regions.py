"""`regions` as users see it. Its kernels are in test_region_kernels.py."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from skimage import data as photographs
from skimage import draw
from skimage.measure import label

import ifsce
from ifsce.errors import ImageError, UsageError
from ifsce.pipeline.metrics import pooled, score
from ifsce.pipeline.regions.features import FLOORS
from ifsce.pipeline.regions.network import WEIGHTS
from ifsce.storage.inputs.labels import decode_labels

PHOTOGRAPH = photographs.coffee()[::2, ::2]


def regions(image, k=None, **options):
    return ifsce.segment(image, k, method="regions", **options)


def discs(rows=120, noise=5):
    """Two discs of one colour and a slab, and the four regions that they make."""
    truth = np.zeros((rows, rows * 3 // 2), np.uint8)
    truth[draw.disk((0.3 * rows, 0.3 * rows), 0.2 * rows)] = 1
    truth[draw.disk((0.35 * rows, 1.1 * rows), 0.25 * rows)] = 2
    truth[rows * 3 // 4 :] = 3
    colors = np.array([[70, 110, 190], [220, 60, 40], [220, 60, 40], [40, 120, 30]], np.int16)
    grain = np.random.default_rng(0).integers(-noise, noise + 1, (*truth.shape, 3), np.int16)
    return (colors[truth] + grain).astype(np.uint8), truth


def assert_connected(result):
    assert label(result.labels, connectivity=1).max() == result.labels.max() == result.k
    assert result.pixels.tolist() == np.bincount(result.labels.ravel())[1:].tolist()


@pytest.mark.parametrize("k", [None, 4])
@pytest.mark.parametrize("rows", [60, 320, 1300])
def test_objects_of_one_colour_are_apart_with_sharp_borders_at_any_size(rows, k):
    image, truth = discs(rows)
    result = regions(image, k)
    assert result.k == 4
    assert (1 - score(result.labels, [truth])["accuracy"]) * truth.size < 0.1 * rows
    assert result.mean_confidence > 0.9


def test_texture_alone_parts_two_halves_of_a_grey_image():
    rows, columns = np.indices((160, 240))
    stripes = np.where(columns < 120, np.sin(rows * 1.1), np.sin(columns * 1.1))
    image = 128 + 50 * stripes + np.random.default_rng(0).normal(0, 8, stripes.shape)
    assert score(regions(image.astype(np.uint8), 2).labels, [columns // 120])["accuracy"] > 0.95


def test_it_finds_more_objects_than_the_committee_usually_sees():
    rows, columns = np.indices((320, 480))
    inside = np.hypot(rows % 32 - 16, columns % 32 - 16) < 11
    image = np.where(inside[..., None], (200, 40, 60), (230, 230, 200))
    image = image + np.random.default_rng(0).normal(0, 3, image.shape)
    assert score(regions(image.astype(np.uint8), 151).labels, [label(inside)])["miou"] > 0.95


def test_cuts_are_nested_and_have_the_regions_asked_for():
    finer = None
    for k in 300, 40, 7, 1:
        result = regions(PHOTOGRAPH, k)
        assert result.k == k
        assert result.labels.dtype == (np.uint16 if k > 255 else np.uint8)
        assert_connected(result)
        if finer:
            assert len(np.unique(finer.labels.astype(int) * 1000 + result.labels)) == finer.k
        finer = result


def test_detail_runs_from_one_region_to_every_superpixel():
    results = [regions(PHOTOGRAPH, detail=detail) for detail in (0, 0.2, 0.5, 0.8, 1)]
    counts = [result.k for result in results]
    assert counts == sorted(set(counts))
    assert (counts[0], counts[-1]) == (1, len(results[0].histogram.counts))
    assert regions(PHOTOGRAPH, 4096).k == counts[-1]
    np.testing.assert_array_equal(regions(PHOTOGRAPH).labels, results[2].labels)


def test_colours_are_means_from_dark_to_light_and_confidence_varies():
    result = regions(PHOTOGRAPH)
    means = [PHOTOGRAPH[result.labels == each].mean(axis=0) for each in range(1, result.k + 1)]
    np.testing.assert_allclose(result.colors, means, atol=0.51)
    assert (np.diff(result.colors @ [0.299, 0.587, 0.114]) >= 0).all()
    assert 0 < result.confidence.min() < result.mean_confidence < result.confidence.max() <= 1
    assert result.validity == {"mxb": None, "mpbm": None}


@pytest.mark.parametrize("rows", [120, 900])
def test_a_mask_parts_regions_and_hides_what_lies_under_it(rows):
    image, _ = discs(rows)
    keep = np.ones(image.shape[:2], bool)
    keep[:, rows * 2 // 3] = keep[:9, :9] = False
    keep[4, 4] = True
    result = regions(image, mask=keep)
    np.testing.assert_array_equal(result.labels > 0, keep)
    assert_connected(result)
    assert result.k == 7
    np.testing.assert_array_equal(regions(image * keep[..., None], mask=keep).labels, result.labels)
    assert regions(image, 1, mask=keep).k == 3


def test_a_mask_of_too_many_pieces_is_refused():
    keep = np.indices((400, 400)).sum(axis=0) % 2
    with pytest.raises(ImageError, match="80,000 pieces"):
        regions(np.zeros((400, 400), np.uint8), mask=keep)


@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (50, 1), (200, 300), (1, 700_000), (200_000, 1)])
def test_a_flat_image_is_one_region(shape):
    assert regions(np.full(shape, 90, np.uint8)).k == 1


@settings(max_examples=60)
@given(st.integers(1, 40), st.integers(1, 40), st.sampled_from([0, 0.2, 0.7, 1]), st.sampled_from([2, 256]))
def test_any_pixels_under_any_mask_give_connected_regions(rows, columns, kept, shades):
    rng = np.random.default_rng([rows, columns])
    image = (rng.integers(0, shades, (rows, columns, 3)) * (255 // (shades - 1))).astype(np.uint8)
    keep = rng.random((rows, columns)) < kept
    for k in None, 3:
        result = regions(image, k, mask=keep)
        assert_connected(result)
        np.testing.assert_array_equal(result.labels > 0, keep)
        np.testing.assert_array_equal((result.confidence > 0) & (result.confidence <= 1), keep)


@pytest.mark.parametrize(
    ("options", "sentence"),
    [
        ({"method": "regions", "k": 3, "detail": 0.5}, "give only one"),
        ({"method": "regions", "smooth": True}, "smooth is for the colour methods"),
        ({"method": "kmeans", "detail": 0}, "detail is for the method regions"),
    ],
)
def test_a_setting_that_cannot_apply_is_refused(options, sentence):
    with pytest.raises(UsageError, match=sentence):
        ifsce.segment(PHOTOGRAPH, **options)


def test_the_weights_were_fitted_to_these_features():
    assert all(list(each["features"]) == list(FLOORS) for each in json.loads(WEIGHTS.read_text()).values())


def test_it_follows_people_far_better_than_colour_does(data):
    ours, colours = [], []
    for path in sorted((data / "bsds500/val/images").iterdir())[::5]:
        image = np.asarray(Image.open(path))
        truths = decode_labels((path.parents[1] / f"truth/{path.stem}.mat").read_bytes(), max_pixels=2**20)
        ours.append(score(regions(image).labels, truths))
        colours.append(score(ifsce.segment(image, 4, method="ifsce-paper").labels, truths))
    assert pooled(ours)["covering"] > pooled(colours)["covering"] + 0.2
