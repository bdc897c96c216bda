import json
import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from ifsce.errors import ImageError
from ifsce.pipeline.collection.model import model_of, model_text
from ifsce.pipeline.pixels.picture import picture
from ifsce.pipeline.taught import features, teacher
from ifsce.pipeline.taught.features import KINDS, Kind, features_at, pyramid
from ifsce.pipeline.taught.network import Network
from tests.textures import strokes_on, textured


def studied(seed, change=lambda strokes: strokes):
    image, truth = textured(seed)
    return teacher.study(picture(image), change(strokes_on(truth)))


def labels_of(model, image, mask=None):
    found = model.classify(picture(image, mask, alpha=False))
    return np.append(0, found.labels + 1)[found.index]


@pytest.fixture(scope="module")
def model():
    return teacher.fit([studied(seed) for seed in range(3)], 3)


def halved(plane):
    for axis in 0, 1:
        plane = ndimage.correlate1d(plane, np.array([1, 3, 3, 1]) / 8, axis, mode="nearest", origin=-1)
    return plane[::2, ::2]


def doubled(planes, shape):
    zoomed = ndimage.zoom(planes, (1, 2, 2), order=1, mode="nearest", grid_mode=True)
    return zoomed[:, : shape[0], : shape[1]]


def naive_features(plane):
    def filtered(down, across):
        return ndimage.correlate(plane, np.outer(down, across), mode="nearest")

    def root(values):
        return np.sign(values) * np.abs(values) ** 0.5

    found, blur, slope, bend = {Kind("value", 0): plane}, [0.25, 0.5, 0.25], [-0.5, 0, 0.5], [1, -2, 1]
    for level in range(1, 6):
        plane = halved(plane)
        x, y, xy = filtered(blur, slope), filtered(slope, blur), filtered(slope, slope)
        hessian = np.array([[filtered(blur, bend), xy], [xy, filtered(bend, blur)]]).transpose(2, 3, 0, 1)
        lower, upper = root(np.linalg.eigvalsh(hessian)).transpose(2, 0, 1)
        edge, first = np.hypot(x, y) ** 0.5, halved(found[Kind("value", 0)])
        local = {"value": plane, "edge": edge, "upper": upper, "lower": lower}
        for name, sign in ("to peak", 1), ("to trough", -1):
            cell, cells = 2 ** (level - 1), np.ndindex(plane.shape)
            near = ([slice(max(n - 1, 0) * cell, (n + 2) * cell) for n in place] for place in cells)
            peaks = np.reshape([(sign * first)[rows, columns].max() for rows, columns in near], plane.shape)
            local[name] = root(peaks - sign * plane)
        found |= {Kind(name, level): each for name, each in local.items()}
        xx, yy, xy = halved(x * x), halved(y * y), halved(x * y)
        found[Kind("coherence", level + 1)] = np.hypot(xx - yy, 2 * xy) / (xx + yy + 0.1)
        for name, texture in ("edges", edge), ("valleys", upper.clip(0)), ("ridges", (-lower).clip(0)):
            for pooling in range(1, 5):
                found[Kind(name, level + pooling, pooling)] = texture = halved(texture)
    return found


sides = st.integers(1, 70)


@settings(max_examples=12, deadline=None)
@given(sides, sides, st.integers(0, 99))
def test_the_pyramid_agrees_with_scipy(rows, columns, seed):
    image = np.random.default_rng(seed).integers(0, 256, (rows, columns, 2), np.uint8)
    planes = [plane for level in pyramid(image, False) for plane in level]
    expected = [naive_features(image[..., channel].astype(float)) for channel in range(2)]
    for number, plane in enumerate(planes):
        np.testing.assert_allclose(plane, expected[number % 2][KINDS[number // 2]], atol=0.03)


@settings(max_examples=12, deadline=None)
@given(sides, sides, st.integers(1, 4), st.integers(1, 5), st.integers(0, 99))
def test_weighing_each_level_at_its_own_size_gives_the_plain_network(rows, columns, channels, k, seed):
    rng = np.random.default_rng(seed)
    levels = pyramid(rng.integers(0, 256, (rows, columns, channels), np.uint8), False)
    shapes = (8, len(KINDS) * channels), 8, (k, 8), k
    network = Network(*(rng.normal(0, 0.1, shape).astype(np.float32) for shape in shapes))
    full = levels[-1]
    for planes in levels[-2::-1]:
        full = np.concatenate([planes, doubled(full, planes.shape[1:])])
    scores = np.vstack([network.scores(full.reshape(len(full), -1).T), np.full(rows * columns, -np.inf)])
    (best, rival), leads = (-scores).argsort(axis=0)[:2], np.array([0.2, 1, 3], np.float32)
    steps = 1 + leads.searchsorted(np.diff(np.sort(scores, axis=0)[-2:], axis=0)[0])
    expected = 1 + (best * k + np.where(steps == 4, best, rival)) * 5 + steps
    assert (network.codes(levels, leads).ravel() != expected).sum() <= 2  # by rounding, at a border


def test_a_fit_sees_the_features_that_are_applied():
    levels = pyramid(textured(0, (200, 230))[0], True)
    full = levels[-1]
    for planes in levels[-2::-1]:
        full = np.concatenate([planes, doubled(full, planes.shape[1:])])
    rows, columns = np.random.default_rng(0).integers(50, 150, (2, 300))
    np.testing.assert_allclose(features_at(levels, rows, columns), full[:, rows, columns].T, atol=1e-3)


def test_texture_parts_classes_of_one_colour(model):
    for seed in range(10, 14):
        image, truth = textured(seed)
        assert (labels_of(model, image) == truth).mean() > 0.95


def test_a_window_with_the_margin_gives_the_whole_images_result(model, monkeypatch):
    def per_pixel(image):
        found = model.classify(picture(image))
        return found.memberships[found.index - 1]

    image = textured(5, (613, 701))[0]
    image[300:380, 330:420] = 20, 40, 250
    whole, margin = per_pixel(image), model.margin
    for top, left in (0, 0), (model.grid, 3 * model.grid):
        window = per_pixel(image[top : top + 2 * margin + 131, left : left + 2 * margin + 150])
        expected = whole[top + margin :, left + margin :][:131, :150]
        np.testing.assert_array_equal(window[margin:-margin, margin:-margin], expected)
    monkeypatch.setattr(features, "_BLOCK_VALUES", 1)
    np.testing.assert_array_equal(per_pixel(image), whole)


def test_memory_follows_the_labels_and_not_the_features(model, monkeypatch):
    monkeypatch.setattr(features, "_BLOCK_VALUES", 1)
    labels_of(model, textured(0)[0])
    large = picture(np.tile(textured(0, (256, 256))[0], (8, 8, 1)))
    tracemalloc.start()
    model.classify(large)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16 * large.keep.size


def test_a_signal_in_one_of_many_bands_is_found():
    def banded(seed):
        truth, values = textured(seed)[1] // 3 + 1, np.random.default_rng(seed).normal(100, 30, (96, 128, 7))
        values[..., 5] = 60 + values[..., 5] / 4 + 40 * truth
        return values.clip(0, 255).astype(np.uint8), truth

    (first, marks), (second, truth) = banded(0), banded(1)
    taught = teacher.fit([teacher.study(picture(first), strokes_on(marks))], 2)
    assert (labels_of(taught, second) == truth).mean() > 0.97
    with pytest.raises(ImageError, match="taught on images of 7 bands, and this one is of grey or colour"):
        labels_of(taught, textured(0)[0])


def test_where_colour_is_plain_evidence_specks_and_lines_need_no_strokes():
    def speckled(seed):
        rng, truth = np.random.default_rng(seed), np.ones((200, 200), np.uint8)
        truth[30:90, 20:80] = truth[120:, 150:152] = 2
        for top, left, side in rng.integers([100, 0, 2], [195, 195, 7], (30, 3)):
            truth[top : top + side, left : left + side] = 2
        colors = np.array([[120, 90, 60], [60, 150, 60]])[truth - 1]
        return rng.normal(colors, 8).clip(0, 255).astype(np.uint8), truth

    (first, marks), (second, truth) = speckled(0), speckled(1)
    marks[:50] = marks[53:] = 0
    assert (labels_of(teacher.fit([teacher.study(picture(first), marks)], 2), second) != truth).sum() < 20


def test_one_pixel_of_each_class_is_enough_to_fit():
    image = np.repeat(np.array([[[10] * 3, [200] * 3]], np.uint8), 20, axis=1)
    strokes = np.zeros((1, 40), np.uint8)
    strokes[0, [5, 35]] = 2, 1
    found = labels_of(teacher.fit([teacher.study(picture(image), strokes)], 2), image)
    assert (found[0, :15] == 2).all()
    assert (found[0, 25:] == 1).all()


def test_what_is_unlike_every_example_is_unexplained(model):
    image = textured(20)[0].copy()
    usual = model.classify(picture(image))
    image[:, :64] = 30, 60, 240
    strange = model.classify(picture(image))
    assert usual.unexplained == 0
    assert strange.unexplained == pytest.approx(0.5, abs=0.07)
    assert teacher.doubt(strange) > teacher.doubt(usual) + 0.4


def test_left_out_pixels_get_no_class_and_teach_nothing(model):
    image, truth = textured(0)
    assert ((labels_of(model, image, truth != 3) == 0) == (truth == 3)).all()
    assert not len(model.classify(picture(image, truth == 0)).counts)
    assert set(teacher.study(picture(image, truth != 3), strokes_on(truth)).marked.labels) == {0, 1}


def test_accuracy_comes_from_images_that_the_fit_has_not_seen():
    def swapped(strokes):
        return np.array([0, 2, 1, 0])[strokes]

    assert min(teacher.left_out_accuracy([[studied(0)], [studied(1)]], 3)) > 0.85
    smooth, rough, red = teacher.left_out_accuracy([[studied(0)], [studied(1, swapped)]], 3)
    assert max(smooth, rough) < 0.3
    assert red is None
    assert teacher.left_out_accuracy([[studied(0)]], 3) == (None,) * 3


def test_a_fit_waits_for_a_class_that_has_no_stroke():
    assert studied(7, np.zeros_like) is None
    model = teacher.fit([studied(seed) for seed in range(3)], 5)
    assert set(np.unique(labels_of(model, textured(1)[0]))) == {1, 2, 3}


def test_a_model_is_plain_data(model):
    assert model_of(model_text(model)) == model == pickle.loads(pickle.dumps(model))
    for change in {"numbers": model.numbers[16:]}, {"numbers": "é"}, {"k": 4}, {"bands": 2}:
        with pytest.raises(ValueError, match="as ifsce wrote them"):
            model_of(json.dumps(model.content() | change))
    with pytest.raises(ValueError, match="upgrade ifsce"):
        model_of(json.dumps(model.content() | {"features": 2}))


def test_stored_networks_keep_their_features():
    """A palette holds only weights. If this fails, old palettes would give other labels."""
    levels = pyramid((np.arange(6000).reshape(40, 50, 3) ** 2 % 251).astype(np.uint8), True)
    found = features_at(levels, np.array([17]), np.array([30]))[0]
    assert found @ np.cos(np.arange(141)) == pytest.approx(-231.741, abs=0.01)
