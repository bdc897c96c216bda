import csv
from dataclasses import fields

import numpy as np
import pytest
import skfuzzy
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from skimage.color import rgb2lab
from skimage.data import astronaut, camera, coffee
from sklearn.cluster import KMeans

from ifsce import ImageError, UsageError, read_image, segment
from ifsce.pipeline.baselines import fits
from ifsce.pipeline.clustering.spectral import embed
from ifsce.pipeline.methods import method_for
from ifsce.pipeline.metrics import score
from ifsce.settings import Settings
from tests import naive
from tests.pipeline.scenes import ODD_CASES, consistent_result, painted

ENSEMBLES = ["fcm-mcla", "it2fcm-mcla", "nystrom-mcla"]
METHODS = ["injw", "kmeans", "fcm", "it2fcm", "njw", "nystrom", *ENSEMBLES]
PHOTOGRAPH = astronaut()[::6, ::6]

each_method = pytest.mark.parametrize("method", METHODS)


def agreement(first, second):
    return score(first.ravel(), [second.ravel()])["accuracy"]


def inertia(pixels, labels):
    return sum(pixels[labels == label].var(axis=0).sum() * (labels == label).sum() for label in set(labels))


@each_method
@pytest.mark.parametrize("options", [{"k": 4}, {}, {"k": 4, "space": "lab"}, {"threshold": 800, "seed": 5}])
def test_painted_classes_are_found(method, options):
    image, truth = painted(4)
    result = segment(image, method=method, **options)
    assert naive.same_partition(result.labels, truth)
    assert result.mean_confidence > 0.6


@each_method
@settings(max_examples=25)
@given(**ODD_CASES, threshold=st.sampled_from([None, None, 2400]))
def test_a_result_is_consistent(method, **case):
    consistent_result(**case, method=method, fuzzifiers="1.5,2,4")


@each_method
@pytest.mark.parametrize("shape", [(128, 128), (128, 128, 3)])
def test_a_blank_tile_has_one_class(method, shape):
    tile = np.random.default_rng(0).normal(245, 2, shape).round().clip(0, 255).astype(np.uint8)
    assert segment(tile, method=method).k == 1


@each_method
@pytest.mark.parametrize("k", [None, 3])
def test_50_red_and_50_green_pixels_are_two_sure_classes(method, k):
    image = np.array([[[255, 0, 0]] * 50, [[0, 255, 0]] * 50], np.uint8)
    result = segment(image, k, method=method)
    assert result.labels.tolist() == [[1] * 50, [2] * 50]
    assert result.mean_confidence == pytest.approx(1, abs=0.15)


@each_method
def test_confidence_falls_between_two_classes(method):
    ramp = np.r_[np.zeros(200), np.arange(256), np.full(200, 255)].astype(np.uint8)[None]
    result = segment(ramp, 2, method=method)
    border = np.flatnonzero(np.diff(result.labels[0]))[0]
    assert result.confidence[0, border] < 0.65 < result.confidence[0, [0, -1]].min()


@each_method
def test_turning_an_image_turns_its_labels(method):
    turned = segment(PHOTOGRAPH[::-1, ::-1], 4, method=method).labels
    np.testing.assert_array_equal(turned[::-1, ::-1], segment(PHOTOGRAPH, 4, method=method).labels)


@each_method
def test_records_have_the_same_axes_for_an_image_with_nothing_kept(method):
    full, empty = (segment(PHOTOGRAPH, 2, method=method, mask=np.full((86, 86), kept)) for kept in (1, 0))
    for name in list(method_for(Settings(method=method)).stages)[1:]:
        for field in fields(full._record(name)):
            assert len({getattr(result._record(name), field.name).ndim for result in (full, empty)}) == 1


@each_method
def test_too_many_classes_are_refused_before_any_work(method):
    with pytest.raises(UsageError, match=f"at most 32 for the method {method},"):
        method_for(Settings(k=33, method=method))


@pytest.mark.parametrize(("image", "k"), [(PHOTOGRAPH, 3), (coffee()[::7, ::7], 4), (camera()[::8, ::8], 3)])
def test_fcm_gives_scikit_fuzzys_labels_and_memberships(image, k):
    pixels = np.broadcast_to(np.atleast_3d(image), (*image.shape[:2], 3)).reshape(-1, 3)
    expected = skfuzzy.cmeans(pixels.T.astype(float), k, 2, 1e-3, 500, seed=0)[1]
    result = segment(image, k, method="fcm")
    assert agreement(result.labels, expected.argmax(axis=0)) > 0.998
    np.testing.assert_allclose(result.confidence.ravel(), expected.max(axis=0), atol=1 / 8)
    assert result.mean_confidence == pytest.approx(expected.max(axis=0).mean(), abs=1e-3)
    of_pixel = result.memberships[2][result.histogram.index.ravel() - 1]
    assert np.abs(np.sort(of_pixel) - np.sort(expected.T)).mean() < 0.02


@pytest.mark.parametrize("space", ["rgb", "lab"])
@pytest.mark.parametrize("k", [2, 4, 7])
def test_kmeans_has_no_more_inertia_than_scikit_learn(k, space):
    pixels = (rgb2lab(PHOTOGRAPH) if space == "lab" else PHOTOGRAPH).reshape(-1, 3).astype(float)
    labels = segment(PHOTOGRAPH, k, method="kmeans", space=space).labels.ravel()
    assert inertia(pixels, labels) <= inertia(pixels, KMeans(k, random_state=0).fit_predict(pixels)) * 1.0001


def few_colours(count=90):
    """An image whose histogram is exact, and its pixels."""
    rng = np.random.default_rng(0)
    image = rng.permutation(np.unique(PHOTOGRAPH.reshape(-1, 3) // 16 * 16, axis=0))[:count][
        rng.integers(0, count, (15, 20))
    ]
    return image, image.reshape(-1, 3).astype(float)


@pytest.mark.parametrize("options", [{"method": "njw"}, {"method": "nystrom", "landmarks": 60}])
def test_spectral_methods_agree_with_a_dense_solve_over_the_pixels(options):
    image, pixels = few_colours()
    rows = naive.embedding(np.exp(-(naive.distances(pixels, pixels) ** 2) / (2 * 60**2)), 3)
    expected = KMeans(3, n_init=10, random_state=0).fit_predict(rows)
    assert naive.same_partition(segment(image, 3, sigma=60, **options).labels, expected)


def test_injws_blocks_give_fowlkes_eigenvectors_of_the_pixels():
    image, pixels = few_colours()
    features = np.hstack([pixels, 255 - pixels])
    features /= np.linalg.norm(features, axis=1, keepdims=True)
    a, b = features[:30] @ features[:30].T, features[:30] @ features[30:].T
    degrees = np.r_[
        a.sum(axis=1) + b.sum(axis=1), b.sum(axis=0) + b.T @ np.linalg.pinv(a, 1e-10) @ b.sum(axis=1)
    ]
    a, b = np.hsplit(np.hstack([a, b]) / np.sqrt(np.outer(degrees[:30], degrees)), [30])
    values, vectors = (each[..., -4:] for each in np.linalg.eigh(a))
    root = vectors / np.sqrt(values) @ vectors.T
    values, vectors = (each[..., -3:] for each in np.linalg.eigh(a + root @ b @ b.T @ root))
    expected = np.vstack([a, b.T]) @ root @ vectors / np.sqrt(values)
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)

    result = segment(image, method="injw")
    assert len(result.nystrom[0.01].a) < 12
    rows = embed(*result.nystrom[0.01], result.histogram.counts.astype(float), 3)
    rows = rows[result.histogram.index.ravel() - 1]
    np.testing.assert_allclose(rows @ rows.T, expected @ expected.T, atol=1e-3)


def test_injw_separates_greys_and_black():
    photograph = camera()[::2, ::2]
    result = segment(photograph, method="injw")
    assert result.k >= 3
    assert (np.diff(result.labels.ravel()[photograph.argsort(axis=None)].astype(int)) >= 0).all()
    bands = np.array([[0, 128, 255]], np.uint8).repeat(20, axis=0)
    assert segment(bands, method="injw").labels.tolist() == [[1, 2, 3]] * 20


@pytest.mark.parametrize("k", [None, 5])
@pytest.mark.parametrize("image", [camera(), astronaut()], ids=["grey", "colour"])
def test_injw_keeps_its_labels_across_seeds(image, k):
    first, *others = (segment(image, k, method="injw", seed=seed) for seed in range(4))
    for other in others:
        assert (other.nystrom[0.01].order != first.nystrom[0.01].order).any()
        assert (other.labels == first.labels).mean() >= 0.95


@pytest.mark.parametrize("k", [None, 5])
def test_injws_labels_from_few_landmarks_are_those_of_the_whole_sample(k):
    few, whole = (segment(astronaut(), k, method="injw", landmarks=count) for count in (8, 2048))
    # A point of c pixels is in a 1% sample with the chance 1 - 0.99^c.
    chances = 1 - 0.99**whole.histogram.counts
    deviation = np.sqrt((chances * (1 - chances)).sum())
    assert len(few.nystrom[0.01].a) == 8
    assert len(whole.nystrom[0.01].a) == pytest.approx(chances.sum(), abs=4 * deviation)
    assert (few.labels == whole.labels).mean() > 0.999


def test_injw_spans_a_colour_that_its_sample_misses():
    image = np.dstack([camera()[::4, ::4]] * 3)
    image[0, 0] = 255, 0, 0
    result = segment(image, method="injw")
    a, _, order = result.nystrom[0.01]
    assert result.histogram.index[0, 0] - 1 in order[: len(a)]


def test_injw_finds_no_more_than_max_k():
    assert segment(painted(4)[0], method="injw", max_k=3).k == 3


def test_the_blocks_of_each_sigma_can_be_read():
    result = segment(PHOTOGRAPH, 3, method="nystrom-mcla", sigma=40, landmarks=20)
    assert list(result.nystrom) == list(result.members) == [40, 28, 56, 20, 80]
    for sigma, (a, b, order) in result.nystrom.items():
        colors = result.histogram.colors[order].astype(float)
        expected = np.exp(-(naive.distances(colors, colors[:20]) ** 2) / (2 * sigma**2))
        np.testing.assert_allclose(np.hstack([a, b]), expected, atol=1e-6)


@pytest.mark.parametrize("method", ["njw", "nystrom"])
@pytest.mark.parametrize("sigma", [0.01, 10_000])
def test_any_sigma_gives_k_classes(method, sigma):
    result = segment(PHOTOGRAPH, 3, method=method, sigma=sigma)
    assert result.k == 3
    assert 0 < result.mean_confidence <= 1


@pytest.mark.parametrize("method", ["it2fcm", "fcm-mcla", "it2fcm-mcla"])
def test_fuzzy_members_are_their_strongest_memberships(method):
    result = segment(PHOTOGRAPH, 3, method=method)
    assert len(result.members) in {"it2fcm": [1], "fcm-mcla": [9], "it2fcm-mcla": range(3, 7)}[method]
    for key, labels in result.members.items():
        assert naive.same_partition(
            result.memberships[key].argmax(axis=1)[result.histogram.index - 1], labels
        )


@pytest.mark.parametrize("method", ENSEMBLES)
def test_an_ensemble_keeps_what_all_its_members_agree_on(method):
    result = segment(PHOTOGRAPH, 3, method=method)
    members = np.array(list(result.members.values()))
    agreed = (members == members[0]).all(axis=0)
    assert 0.3 < agreed.mean() < 1
    np.testing.assert_array_equal(result.labels[agreed], members[0][agreed])
    assert result.confidence[~agreed].mean() < result.confidence[agreed].mean()


def test_a_threshold_gives_each_bin_one_label():
    result = segment(PHOTOGRAPH, 3, method="njw", threshold=5000)
    bins = result.histogram.bins(3).of_unit[result.histogram.index - 1]
    assert len(set(zip(bins.ravel(), result.labels.ravel(), strict=True))) == bins.max() + 1 < 20


def test_interval_fits_that_do_not_settle_are_never_used(monkeypatch):
    monkeypatch.setattr(fits, "MAX_ITERATIONS", 1)
    with pytest.raises(ImageError, match="settles for no pair"):
        segment(PHOTOGRAPH, 3, method="it2fcm")


def test_methods_share_the_stages_that_they_have_in_common():
    def keys(method, **options):
        return {
            name: stage.key for name, stage in method_for(Settings(method=method, **options)).stages.items()
        }

    assert len({keys(method, k=k)["histogram"] for method in METHODS for k in (None, 3)}) == 1
    assert len({keys(method)["points"] for method in METHODS if method != "injw"}) == 1
    assert keys("it2fcm")["memberships"] == keys("it2fcm-mcla")["memberships"]
    assert keys("injw")["nystrom"] == keys("injw", k=5)["nystrom"]
    assert keys("kmeans", k=3) == keys("kmeans", k=3, sigma=9, landmarks=9, max_k=3, fuzzifiers="2,3")
    assert len({keys(method)["classes"] for method in METHODS}) == len(METHODS)


@pytest.mark.parametrize("method", ["fcm", "it2fcm", "nystrom", *ENSEMBLES])
def test_the_papers_images_score_no_lower_than_in_table_1(data, method):
    scores, published = [], []
    for row in csv.DictReader((data / "paper7/table1.csv").read_text().splitlines()):
        labels = segment(
            read_image(data / f"paper7/images/{row['image']}.jpg"), row["k"], method=method
        ).labels
        with Image.open(data / f"paper7/truth/{row['image']}.png") as truth:
            scores.append(agreement(labels, np.asarray(truth)))
        published.append(float(row[method]))
    assert np.mean(scores) >= np.mean(published)
