"""The eight labelled sets under IFSCE_DATA: one loader, one scorer, and k-means' scores to compare with.

    for name in NAMES:
        tables = [table(ifsce.segment(each.image, each.k).labels, each.truth) for each in samples(name)]
        print(name, matched_per_image(tables), kmeans_score(name))

Decoded images and k-means' scores are kept in the system's temporary folder, by the state of the set's files.
"""

import hashlib
import os
import tempfile
from functools import cache
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from ifsce.pipeline.metrics import table_scores

NAMES = ("cover", "weeds", "wbc1", "wbc2", "coffee", "rust", "alloy", "membrane")
# k-means is fitted to at most so many pixels of one image, or of each image of a set.
FITTED, FITTED_OF_EACH = 40_000, 2000


class Sample(NamedTuple):
    path: Path
    image: np.ndarray
    """(rows, columns, 3), 8-bit and read-only."""
    truth: np.ndarray
    """(rows, columns): the set's classes, from 1."""
    k: int
    """The classes that occur in this image."""
    has_strokes: bool
    """Taught classes are scored on the other images."""


def folder(name):
    """It has `images`, `truth` and `strokes`."""
    return Path(os.environ["IFSCE_DATA"]) / "sets" / name


@cache
def _cache_folder(name):
    files = [(str(path), path.stat().st_mtime_ns) for path in sorted(folder(name).rglob("*.png"))]
    state = hashlib.sha256(repr(files).encode()).hexdigest()[:12]
    (path := Path(tempfile.gettempdir(), f"ifsce-{name}-{state}")).mkdir(exist_ok=True)
    return path


def _cached(name, key, compute):
    path = _cache_folder(name) / f"{key}.npy"
    if not path.exists():
        np.save(draft := path.with_suffix(f".{os.getpid()}.npy"), compute())
        draft.replace(path)
    return np.asarray(np.load(path, mmap_mode="r"))


def _sample(name, path):
    image = _cached(name, f"image-{path.stem}", lambda: np.asarray(Image.open(path).convert("RGB")))
    truth = _cached(name, f"truth-{path.stem}", lambda: Image.open(folder(name) / "truth" / path.name))
    k = np.count_nonzero(np.bincount(truth.ravel())[1:])
    return Sample(path, image, truth, int(k), (folder(name) / "strokes" / path.name).exists())


@cache
def samples(name):
    return [_sample(name, path) for path in sorted((folder(name) / "images").iterdir())]


def class_count(name):
    """The k of the whole set."""
    return max(int(each.truth.max()) for each in samples(name))


def table(labels, truth):
    """The pixels that each label shares with each true class, both by their numbers from 0."""
    columns = int(truth.max()) + 1
    cells = labels.ravel().astype(np.intp) * columns + truth.ravel()
    return np.bincount(cells, minlength=(int(labels.max()) + 1) * columns).reshape(-1, columns)


def image_scores(shared):
    """`miou`, `accuracy` and the rest for one table, under the matching of classes that is best for it."""
    return table_scores(shared[np.ix_(shared.any(axis=1), shared.any(axis=0))])


def matched_per_image(tables):
    """The mean over images of the mean IoU, with a matching for each image."""
    return float(np.mean([image_scores(each)["miou"] for each in tables]))


def _ious(tables):
    """(images, labels, classes), from number 1, and whether each class occurs in each image."""
    side = max(max(each.shape) for each in tables)
    shared = np.array([np.pad(each, [(0, side - length) for length in each.shape]) for each in tables])
    either = shared.sum(axis=1, keepdims=True) + shared.sum(axis=2, keepdims=True) - shared
    return (shared / np.maximum(either, 1))[:, 1:, 1:], either[:, 1:, 1:] > 0


def _mean_iou(ious, occurs, order):
    """A class that is in neither an image's labels nor its truth does not count for that image."""
    pairs = slice(None), list(order), range(len(order))
    return float((ious[pairs].sum(axis=1) / occurs[pairs].sum(axis=1)).mean())


def matched_per_set(tables):
    """The mean over images of the mean IoU, with one matching for them all. Labels count from 1."""
    ious, occurs = _ious(tables)
    return max(_mean_iou(ious, occurs, order) for order in permutations(range(ious.shape[1])))


def as_numbered(tables):
    """The mean over images of the mean IoU, where label i must be class i."""
    ious, occurs = _ious(tables)
    return _mean_iou(ious, occurs, range(ious.shape[1]))


def _in_space(pixels, space):
    from skimage.color import rgb2lab

    return rgb2lab(pixels / np.float32(255)) if space == "lab" else pixels.astype(np.float32)


def kmeans_labels(images, k, space="lab", *, seed=0):
    """Labels from 1 for each image, by one set of centres: the best of scikit-learn's three runs."""
    from sklearn.cluster import KMeans

    rng, most = np.random.default_rng(seed), FITTED if len(images) == 1 else FITTED_OF_EACH
    pixels = [image.reshape(-1, 3) for image in images]
    fitted = np.concatenate([each[rng.permutation(len(each))[:most]] for each in pixels])
    model = KMeans(k, n_init=3, random_state=seed).fit(_in_space(fitted, space))
    for image, each in zip(images, pixels, strict=True):
        yield 1 + model.predict(_in_space(each, space)).reshape(image.shape[:2])


def kmeans_score(name, space="lab", *, shared=False):
    """At the true k: fitted and matched for each image or, if `shared`, once for the set."""

    def per_image():
        labelled = ((next(kmeans_labels([each.image], each.k, space)), each.truth) for each in samples(name))
        return [matched_per_image([table(*pair) for pair in labelled])]

    def per_set():
        _, images, truths, *_ = zip(*samples(name), strict=True)
        return [
            matched_per_set(
                list(map(table, kmeans_labels(images, class_count(name), space), truths, strict=True))
            )
        ]

    return float(_cached(name, f"kmeans-{space}-{shared}", per_set if shared else per_image)[0])
