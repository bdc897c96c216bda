"""The default method, as its users meet it."""

import io

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter
from skimage.data import astronaut, coffee
from skimage.filters import threshold_otsu

from benchmarks import sets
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


def blobs(share, size=3):
    field = gaussian_filter(np.random.default_rng(1).normal(size=(200, 200)), size)
    return field > np.quantile(field, 1 - share)


def noisy(image, noise):
    return np.random.default_rng(0).normal(image, noise).round().clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("k", [2, None])
@pytest.mark.parametrize("tint", [1, (1, 1, 1), (0.6, 1, 0.8)], ids=["grey", "colour noise", "tinted"])
@pytest.mark.parametrize("share", [0.15, 0.5])
def test_phases_of_low_contrast_are_told_apart(share, tint, k):
    phase = blobs(share)
    result = segment(noisy((120 + 12 * phase)[..., None] * np.array(tint), 3), k)
    assert result.fractions == pytest.approx([1 - share, share], abs=0.025)
    assert result.reason == ""


def test_a_few_bright_nuclei_do_not_take_the_class_of_all():
    nuclei = blobs(0.15, 5)
    image = noisy(10 + 50 * nuclei + 70 * blobs(0.01, 5), 5)
    assert scores(segment(image, 2).labels, nuclei)["miou"] > 0.98


def test_many_small_objects_of_varied_brightness_are_not_taken_for_noise():
    glow = np.random.default_rng(4).lognormal(4, 0.5, (100, 100)).repeat(2, axis=0).repeat(2, axis=1)
    assert segment(noisy(10 + glow * blobs(0.08, 1), 2), 2).reason == ""


def test_a_rare_hue_gets_a_class_before_a_broad_shade_does():
    lesion, shade = blobs(0.01, 5), gaussian_filter(np.random.default_rng(2).normal(size=(200, 200)), 4)
    image = (
        np.where(lesion[..., None], (130, 110, 70), (90, 140, 70))
        * (1 + 0.15 * shade / shade.std())[..., None]
    )
    assert scores(segment(noisy(image, 2), 2).labels, lesion)["miou"] > 0.95
    assert scores(segment(noisy(image, 2), 2, method="kmeans").labels, lesion)["miou"] < 0.5


def test_a_near_tie_shows_in_the_members_the_confidence_and_the_bounds():
    def thirds(middle):
        return segment(noisy(np.repeat([[40, middle, 200]], 60, axis=1).repeat(120, axis=0), 2), 2)

    tied, plain = thirds(120), thirds(60)
    assert {round(float((member == 1).mean()), 2) for member in tied.members.values()} == {0.33, 0.67}
    np.testing.assert_allclose(tied.bounds, [[1 / 3, 2 / 3]] * 2, atol=0.1)
    assert tied.mean_confidence < 0.4 < 0.9 < plain.mean_confidence
    assert np.ptp(plain.bounds, axis=1).max() < 0.03


def glints():
    """Plants on soil, whose grains glint with a long tail."""
    shine = np.random.default_rng(3).exponential(1, (200, 200, 1)) ** 2 * (2, 0, 2)
    return noisy(np.where(blobs(0.3, 8)[..., None], (40, 150, 50), np.add((90, 80, 70), shine)), 5)


@pytest.mark.parametrize("smooth", [False, True])
@pytest.mark.parametrize(
    ("image", "k", "words"),
    [
        (glints(), 3, "is a sliver"),
        (np.pad(np.full((2, 2), 250, np.uint8), 50, constant_values=99), 2, "Class 2 is a sliver, 0.04%"),
        (noisy(np.tile(np.linspace(60, 200, 200), (200, 1)), 1), 2, "follows no edge"),
        (noisy(np.full((200, 200), 128), 12), 2, "cuts through noise"),
        (PHOTOGRAPH // 20, 2, "black"),
        (np.full((9, 9), 255, np.uint8), None, "burnt out"),
    ],
)
def test_a_plain_fault_is_named(image, k, words, smooth):
    result = segment(image, k, smooth=smooth, light="fixed")
    assert words in result.reason
    assert result.k == 1 or result.mean_confidence <= 0.5


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_right_mask_has_no_reason(name):
    assert [segment(painting(k, k, name)[0], k).reason for k in range(2, 6)] == [""] * 4


@pytest.mark.parametrize("name", ["control", "inhibition"])
def test_real_nuclei_have_about_otsus_area(data, name):
    image = read_image(data / f"science/fluorescence/xy_8bit__nuclei_PLK1_{name}.tif")
    otsu = (image > threshold_otsu(image.ravel())).mean()
    assert segment(image, 2).fractions[1] == pytest.approx(otsu, abs=0.03)


def test_labelled_sets_score_above_k_means(data):
    """About ten images of each set keep this short."""
    gains = {}
    for name in sets.NAMES:
        some = sets.samples(name)[:: 1 + len(sets.samples(name)) // 12]
        ours = [sets.table(segment(each.image, each.k).labels, each.truth) for each in some]
        theirs = [sets.table(*sets.kmeans_labels([each.image], each.k), each.truth) for each in some]
        gains[name] = sets.matched_per_image(ours) - sets.matched_per_image(theirs)
    assert min(gains.values()) > -0.03, gains
    assert np.mean(list(gains.values())) > 0.09, gains
