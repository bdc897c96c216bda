from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.metrics import variation_of_information
from sklearn.metrics import accuracy_score, jaccard_score, rand_score

from ifsce import ImageError
from ifsce.pipeline import metrics
from ifsce.storage.inputs.labels import decode_labels


def test_the_official_benchmark_gives_the_same_figures(data):
    fixture = data / "bsds500/benchmark-fixture"

    def read(folder):
        return [decode_labels(f.read_bytes(), max_pixels=10**6) for f in sorted((fixture / folder).iterdir())]

    images = list(zip(read("segs"), read("truth"), strict=True))
    scores = [[metrics.score(labels, truth) for labels in levels] for levels, truth in images]
    pooled = [metrics.pooled(level) for level in zip(*scores, strict=True)]
    expected = [
        np.loadtxt(fixture / f"expected/eval_{name}.txt")[:, 1:] for name in ("RI_VOI_thr", "cover_th")
    ]
    found = [[level[name] for name in ("pri", "voi", "covering")] for level in pooled]
    np.testing.assert_allclose(found, np.hstack(expected), rtol=0, atol=1e-5)
    best = [max(level["covering"] for level in image) for image in scores]
    np.testing.assert_allclose(
        best, np.loadtxt(fixture / "expected/eval_cover_img.txt")[:, 2], rtol=0, atol=1e-5
    )


@given(
    seed=st.integers(0, 999),
    shape=st.sampled_from([(1, 2), (1, 30), (9, 14)]),
    ours=st.sampled_from([[0], [0, 1], [1, 2, 3], [-1, 300, 0xFF00FF, 7]]),
    theirs=st.sampled_from([[5], [0, 255], [0, 128, 255], [-1, 0, 2, 2**40]]),
)
def test_other_libraries_agree(seed, shape, ours, theirs):
    rng = np.random.default_rng(seed)
    labels, truth = rng.choice(ours, shape), np.asfortranarray(rng.choice(theirs, shape))
    scores = metrics.score(labels, [truth])
    a, b = (np.unique(each.ravel(), return_inverse=True)[1] for each in (labels, truth))
    assert scores["pri"] == pytest.approx(rand_score(b, a))
    assert scores["voi"] == pytest.approx(variation_of_information(b, a).sum(), abs=1e-9)

    def iou(label, true):
        return ((a == label) & (b == true)).sum() / ((a == label) | (b == true)).sum()

    assert scores["covering"] == pytest.approx(
        sum(max(iou(i, t) for i in set(a)) * np.mean(b == t) for t in set(b))
    )
    renamed = [np.array(order)[a] for order in permutations(range(4))]
    most_right = max(renamed, key=lambda names: (names == b).sum())
    assert scores["accuracy"] == pytest.approx(accuracy_score(b, most_right))
    closest = max(permutations(range(4)), key=lambda order: sum(iou(order.index(t), t) for t in set(b)))
    expected = jaccard_score(b, np.array(closest)[a], labels=np.unique(b), average="macro")
    assert scores["miou"] == pytest.approx(expected)


def test_a_large_image_is_counted_whole():
    rng = np.random.default_rng(0)
    labels, truth = (
        rng.integers(0, 3, (700, 90)).repeat(9, axis=1),
        rng.integers(0, 2, (700, 1)).repeat(810, 1),
    )
    expected = np.histogram2d(labels.ravel(), truth.ravel(), (3, 2))[0]
    np.testing.assert_array_equal(metrics.shared_pixels(labels.astype(np.uint8), truth > 0), expected)


def test_pixels_that_are_left_out_or_not_marked_do_not_count():
    labels, truth = np.array([[0, 0, 1, 1, 2, 2, 2]]), np.array([[0, 1, 0, 0, 1, 1, 255]])
    perfect = {"accuracy": 1, "miou": 1, "pri": 1, "voi": 0, "covering": 1, "weight": 4}
    classes = [[1, 0, 1, 0], [2, 1, 1, 0]]
    assert metrics.score(labels, [truth], left_out=0, void=255) == perfect | {"classes": classes}
    assert metrics.score(labels, [truth])["accuracy"] == 4 / 7
    with pytest.raises(ImageError, match="No pixel"):
        metrics.score(labels * 0, [truth], left_out=0)


def test_only_covering_is_weighted_by_size():
    small = metrics.score(np.array([[1, 2]]), [np.array([[1, 2]])])
    large = metrics.score(np.ones((1, 6), int), [np.array([[1, 1, 1, 2, 2, 2]])])
    pooled = metrics.pooled([small, large])
    assert (pooled["accuracy"], pooled["covering"]) == (0.75, 5 / 8)


def test_what_cannot_be_scored_is_refused():
    with pytest.raises(ImageError, match="reference is 2 x 3 pixels, but the image is 3 x 2"):
        metrics.score(np.ones((2, 3), int), [np.ones((3, 2), int)])
    many = np.arange(10_000).reshape(100, 100)
    with pytest.raises(ImageError, match="too many"):
        metrics.score(many, [many])
