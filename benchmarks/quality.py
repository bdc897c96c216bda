"""The default method's accuracy, stability, choice of k and confidence, beside k-means in RGB and CIELAB.

IFSCE_DATA=... python -m benchmarks.quality [--alone] [--seed N]
"""

import argparse
import io
import os
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.optimize import linear_sum_assignment
from scipy.stats import spearmanr
from skimage.color import rgb2lab
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score
from threadpoolctl import threadpool_limits

import ifsce
from ifsce.pipeline.metrics import shared_pixels, table_scores
from tests.paintings import LAYOUTS, painting

SETS = {"cwfid": "miou", "wbc1": "miou", "wbc2": "miou", "paper7": "accuracy"}
NOISES = (2, 5, 8, 12, 16)
# k-means is fitted to at most so many pixels, and its k is chosen on so many.
FITTED, SAMPLED = 40_000, 600


class Answer(NamedTuple):
    labels: np.ndarray
    confidence: float
    bounds: np.ndarray | None = None


class Default:
    def __init__(self, seed):
        self.segment = partial(ifsce.segment, seed=seed)

    def __call__(self, image, k):
        result = self.segment(image, k)
        return Answer(result.labels, result.mean_confidence, result.bounds)

    def count(self, image):
        return self.segment(image).k


class PixelKMeans:
    """The best of three runs. Its confidence is the largest fuzzy membership, with m = 2."""

    def __init__(self, seed, convert):
        self.seed, self.convert = seed, convert

    def sample(self, image, most):
        pixels = image.reshape(-1, 3)
        return self.convert(pixels[np.random.default_rng(self.seed).permutation(len(pixels))[:most]])

    def __call__(self, image, k):
        model = KMeans(k, n_init=3, random_state=self.seed).fit(sample := self.sample(image, FITTED))
        closeness = 1 / (model.transform(sample) ** 2 + 1e-9)
        labels = model.predict(self.convert(image.reshape(-1, 3))).reshape(image.shape[:2])
        return Answer(labels, (closeness.max(axis=1) / closeness.sum(axis=1)).mean())

    def count(self, image):
        """The k from 2 to 8 with the best silhouette."""
        sample = self.sample(image, SAMPLED)
        fits = {k: KMeans(k, random_state=self.seed).fit_predict(sample) for k in range(2, 9)}
        return max(fits, key=lambda k: silhouette_score(sample, fits[k]))


def folder(name):
    return Path(os.environ["IFSCE_DATA"]) / name


@cache
def labelled(name):
    """Each image, and its truth as classes from 0."""
    pairs = []
    for path in sorted(folder(f"{name}/images").iterdir()):
        truth = Image.open(next(folder(f"{name}/truth").glob(f"{path.stem}.*")))
        # The grey masks have a few stray values.
        values = np.asarray(truth) if name == "paper7" else np.rint(np.asarray(truth.convert("L")) / 127.5)
        pairs.append((ifsce.read_image(path), np.searchsorted(np.unique(values), values).astype(np.uint8)))
    return pairs


@cache
def answered(method, name):
    """At the true k: each image's answer, its table of pixels shared with the truth, and its scores."""
    answers = (method(image, int(truth.max()) + 1) for image, truth in labelled(name))
    tables = (
        (each, shared_pixels(each.labels, truth))
        for each, (_, truth) in zip(answers, labelled(name), strict=True)
    )
    return [(answer._replace(labels=None), table, table_scores(table)) for answer, table in tables]


def saved_again(image):
    file = io.BytesIO()
    Image.fromarray(image).save(file, "JPEG", quality=90)
    return np.asarray(Image.open(file))


def accuracy(method):
    for name, measure in SETS.items():
        yield f"{name}, {measure}", np.mean([scores[measure] for *_, scores in answered(method, name)])


def stability(method):
    """Image after image takes the next of the seven turns and flips."""
    turned, saved = [], []
    for number, path in enumerate(sorted(folder("bsds500/val/images").glob("*.jpg"))):
        flips, turns = divmod(number % 7 + 1, 4)
        image = ifsce.read_image(path)
        labels = method(image, 4).labels
        moved_image, moved_labels = (
            np.rot90(each[::-1] if flips else each, turns) for each in (image, labels)
        )
        turned.append(table_scores(shared_pixels(method(moved_image, 4).labels, moved_labels))["accuracy"])
        saved.append(table_scores(shared_pixels(method(saved_again(image), 4).labels, labels))["accuracy"])
    yield "turned or flipped", np.mean(turned)
    yield "saved as JPEG, quality 90", np.mean(saved)
    yield "  the median image", np.median(saved)


def counting(method):
    def painted(layouts, **flaws):
        cases = [(k, name, noise) for k in range(1, 8) for name in layouts for noise in NOISES]
        scenes = (
            (painting(50_000 + i, k, name, noise=noise, **flaws)[0], k)
            for i, (k, name, noise) in enumerate(cases)
        )
        return np.mean([method.count(image) == k for image, k in scenes])

    yield "painted, 1 to 7 classes", painted(LAYOUTS)
    yield "  cells, blurred", painted(["cells"], blur=1)
    yield "  cells, unevenly lit", painted(["cells"], shade=0.2)
    for name in SETS:
        yield name, np.mean([method.count(image) == truth.max() + 1 for image, truth in labelled(name)])


def confidence(method):
    for name in SETS:
        pairs = [(answer.confidence, scores["accuracy"]) for answer, _, scores in answered(method, name)]
        yield name, spearmanr(pairs).statistic


def bounds(method):
    for name in SETS:
        held, widths = [], []
        for answer, table, _ in answered(method, name):
            if answer.bounds is not None:
                ours, theirs = linear_sum_assignment(table, maximize=True)
                (low, high), true = answer.bounds[ours].T, table.sum(axis=0)[theirs] / table.sum()
                held.extend((low <= true) & (true <= high))
                widths.extend(high - low)
        yield f"{name}, held", np.mean(held or np.nan)
        yield "  mean width", np.mean(widths or np.nan)


SECTIONS = {
    "At the true k, mean over images": accuracy,
    "BSDS500 val, k=4: pixels that keep their class": stability,
    "Automatic k: images right": counting,
    "Rank correlation of confidence with accuracy": confidence,
    "Bounds that hold the true area": bounds,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--alone", action="store_true", help="leave out k-means, which takes most of the time"
    )
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    methods = {"ifsce": Default(options.seed)}
    if not options.alone:
        methods["k-means RGB"] = PixelKMeans(options.seed, lambda pixels: pixels.astype(np.float32))
        methods["k-means Lab"] = PixelKMeans(options.seed, lambda pixels: rgb2lab(pixels / np.float32(255)))
    with threadpool_limits(1):
        for title, section in SECTIONS.items():
            print(f"{title:48}", *(f"{name:>12}" for name in methods))
            for row in zip(*map(section, methods.values()), strict=True):
                print(
                    f"  {row[0][0]:46}",
                    *(f"{value:12.4f}".replace("nan", "  -") for _, value in row),
                    flush=True,
                )


if __name__ == "__main__":
    main()
