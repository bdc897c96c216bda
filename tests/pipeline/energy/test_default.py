"""The default method, as its users meet it."""

import io

import numpy as np
import pytest
from PIL import Image
from skimage.data import astronaut, coffee

from ifsce import read_image, segment
from ifsce.pipeline.metrics import shared_pixels, table_scores
from tests import naive
from tests.paintings import LAYOUTS, painting

PHOTOGRAPH = coffee()[::3, ::3]


def scores(labels, truth):
    return table_scores(shared_pixels(labels, truth))


@pytest.mark.parametrize("k", [None, 2, 4])
@pytest.mark.parametrize("image", [PHOTOGRAPH, astronaut()[:401, :300]], ids=["small", "sampled"])
def test_labels_turn_and_flip_with_the_image(image, k):
    keep = np.random.default_rng(0).random(image.shape[:2]) < 0.9
    labels = segment(image, k, mask=keep).labels
    for move in np.flipud, np.fliplr, np.rot90:
        np.testing.assert_array_equal(segment(move(image), k, mask=move(keep)).labels, move(labels))


def test_most_labels_survive_saving_as_jpeg():
    file = io.BytesIO()
    Image.fromarray(coffee()).save(file, "JPEG", quality=90)
    assert (
        scores(segment(np.asarray(Image.open(file)), 3).labels, segment(coffee(), 3).labels)["accuracy"]
        > 0.95
    )


@pytest.mark.parametrize("name", LAYOUTS)
@pytest.mark.parametrize("k", range(1, 8))
def test_painted_classes_are_counted_and_found(k, name):
    image, truth = painting(k, k, name)
    result = segment(image)
    assert result.k == k
    assert scores(result.labels, truth)["accuracy"] > 0.99


def test_automatic_k_gives_the_labels_of_that_k_and_keeps_to_max_k():
    result = segment(PHOTOGRAPH)
    np.testing.assert_array_equal(segment(PHOTOGRAPH, result.k).labels, result.labels)
    assert segment(painting(0, 6)[0], max_k=3).k == 3


@pytest.mark.parametrize(("level", "noise", "slope"), [(128, 20, 0), (250, 5, 0), (40, 2, 0.5)])
def test_noise_and_uneven_light_make_no_classes(level, noise, slope):
    grey = np.random.default_rng(0).normal(level + slope * np.arange(300), noise, (200, 300))
    assert segment(grey.clip(0, 255).astype(np.uint8)).k == 1


def test_a_busy_photograph_is_not_taken_for_noise():
    assert segment(np.tile(astronaut()[::8, ::8], (4, 4, 1))).k > 1


def test_a_shadow_across_two_hues_does_not_become_the_class():
    truth = np.indices((120, 160))[0] // 60
    image = np.array([[200, 170, 150], [155, 195, 160]])[truth] * np.linspace(0.35, 1.2, 160)[:, None]
    image = (image + np.random.default_rng(0).normal(0, 1.5, image.shape)).astype(np.uint8)
    assert scores(segment(image, 2).labels, truth)["accuracy"] > 0.95
    assert scores(segment(image, 2, method="kmeans", space="lab").labels, truth)["accuracy"] < 0.7


def test_a_small_object_gets_a_class():
    image = np.random.default_rng(0).normal((60, 90, 160), 4, (200, 300, 3)).astype(np.uint8)
    image[50:58, 50:58] = 240, 240, 200
    assert segment(image).pixels.tolist() == [200 * 300 - 64, 64]


@pytest.mark.parametrize("threshold", [300, 2400])
def test_no_class_splits_a_bin_of_a_given_threshold(threshold):
    def splits(result, bins):
        return len(np.unique(bins * 8 + result.labels)) > len(np.unique(bins))

    given, automatic = segment(PHOTOGRAPH, 4, threshold=threshold), segment(PHOTOGRAPH, 4)
    bins = given.histogram.bins().of_unit[given.histogram.index - 1]
    assert given.histogram.thresholds.tolist() == [threshold]
    assert (given.k, splits(given, bins), splits(automatic, bins)) == (4, False, True)


def test_a_given_space_decides_which_colours_are_near():
    # The first two are near in RGB, and the last two in CIELAB.
    image = np.array([[[0, 200, 70], [0, 255, 0], [120, 255, 0]]], np.uint8).repeat(20, 0).repeat(20, 1)
    in_rgb, in_lab = (segment(image, 2, space=space).labels[0, ::20] for space in ("rgb", "lab"))
    assert naive.same_partition(in_rgb, np.array([0, 0, 1]))
    assert naive.same_partition(in_lab, np.array([0, 1, 1]))


def test_confidence_is_lower_where_labels_are_wrong_and_bounds_hold_the_truth():
    image, truth = painting(3, 4, noise=25)
    result = segment(image, 4)
    table = shared_pixels(result.labels, truth)
    wrong = table.argmax(axis=1)[result.labels - 1] != truth
    assert wrong.sum() > 20
    assert result.confidence[wrong].mean() < result.confidence[~wrong].mean() - 0.1
    true = table.sum(axis=0)[table.argmax(axis=1)] / truth.size
    assert ((result.bounds[:, 0] < true) & (true < result.bounds[:, 1])).all()

    clean = segment(painting(3, 4, noise=0)[0], 4)
    assert clean.mean_confidence == pytest.approx(1, abs=1e-4)
    np.testing.assert_allclose(clean.bounds, np.tile(clean.fractions, (2, 1)).T, atol=1e-4)


@pytest.mark.parametrize(("name", "k", "floor"), [("cwfid", 2, 0.93), ("wbc1", 3, 0.89), ("wbc2", 3, 0.607)])
def test_labelled_sets_score_above_k_means(data, name, k, floor):
    found = []
    for path in sorted((data / name / "images").iterdir()):
        with Image.open(next((data / name / "truth").glob(f"{path.stem}.*"))) as truth:
            classes = (np.asarray(truth.convert("L")).astype(int) + 64) // 128
        found.append(scores(segment(read_image(path), k).labels, classes)["miou"])
    assert np.mean(found) >= floor
