"""The default method on the eight labelled sets and the paper's images, beside k-means in CIELAB.

It scores accuracy with and without the ensemble, stability, the choice of k, confidence, reasons and bounds.

IFSCE_DATA=... python -m benchmarks.quality [--alone] [--seed N]
"""

import argparse
import io
import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.optimize import linear_sum_assignment
from scipy.stats import spearmanr
from skimage.color import rgb2lab
from sklearn.cluster import KMeans
from sklearn.metrics import roc_auc_score, silhouette_score
from threadpoolctl import threadpool_limits

import ifsce
from benchmarks import sets
from ifsce.pipeline.classes import Classes
from ifsce.pipeline.energy.search import Level
from ifsce.pipeline.energy.stages import judged
from ifsce.pipeline.methods import method_for
from ifsce.pipeline.metrics import shared_pixels, table_scores
from ifsce.pipeline.segment import apply
from ifsce.pipeline.stages import Method, Stage
from ifsce.settings import Settings
from tests.paintings import LAYOUTS, painting

NOISES = (2, 5, 8, 12, 16)
SAMPLED = 600  # the pixels on which k-means' k is chosen
BAD, GOOD = 0.6, 0.8  # mean IoU


class Answer(NamedTuple):
    labels: np.ndarray
    confidence: float
    bounds: np.ndarray | None = None
    is_flagged: float = np.nan


class Default:
    def __init__(self, seed):
        self.seed = seed

    def method(self, k):
        return method_for(Settings.of({"k": k, "seed": self.seed}))

    def __call__(self, image, k):
        result = apply(self.method(k), image)
        return Answer(result.labels, result.mean_confidence, result.bounds, bool(result.reason))

    def count(self, image):
        return ifsce.segment(image, seed=self.seed).k


class WithoutEnsemble(Default):
    """The search's best partition alone, after its descent."""

    @staticmethod
    def classes(histogram, graph, fits) -> Classes:
        return judged(histogram, graph, Level(graph).settled(fits.starts[:1].astype(np.int64), fits.k), fits)

    def method(self, k):
        stages = super().method(k).stages
        parents = tuple(stages[name] for name in ("histogram", "graph", "memberships"))
        return Method(parents[0], Stage("alone", self.classes, parents, {}))


class PixelKMeans:
    """The best of three runs. Its confidence is the largest fuzzy membership, with m = 2."""

    def __init__(self, seed):
        self.seed = seed

    def sample(self, image, most):
        pixels = image.reshape(-1, 3)
        return self.convert(pixels[np.random.default_rng(self.seed).permutation(len(pixels))[:most]])

    @staticmethod
    def convert(pixels):
        return rgb2lab(pixels / np.float32(255))

    def __call__(self, image, k):
        model = KMeans(k, n_init=3, random_state=self.seed).fit(sample := self.sample(image, sets.FITTED))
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
    """Each image, its truth and its k."""
    if name in sets.NAMES:
        return [(each.image, each.truth, each.k) for each in sets.samples(name)]
    paths = sorted(folder(f"{name}/images").iterdir())
    truths = [np.asarray(Image.open(folder(f"{name}/truth/{path.stem}.png"))) for path in paths]
    return [(ifsce.read_image(p), truth, int(truth.max())) for p, truth in zip(paths, truths, strict=True)]


@cache
def answered(method, name):
    """At the true k: each image's answer, its table of pixels shared with the truth, and its scores."""
    found = []
    for image, truth, k in labelled(name):
        answer = method(image, k)
        table = shared_pixels(answer.labels, truth)
        found.append((answer._replace(labels=None), table, table_scores(table)))
    return found


def saved_again(image):
    file = io.BytesIO()
    Image.fromarray(image).save(file, "JPEG", quality=90)
    return np.asarray(Image.open(file))


def accuracy(method):
    means = [np.mean([scores["miou"] for *_, scores in answered(method, name)]) for name in sets.NAMES]
    yield from zip(sets.NAMES, means, strict=True)
    yield "the mean of the sets", np.mean(means)
    yield "paper7, accuracy", np.mean([scores["accuracy"] for *_, scores in answered(method, "paper7")])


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
    for name in *sets.NAMES, "paper7":
        yield name, np.mean([method.count(image) == k for image, _, k in labelled(name)])


def judgements(method, names):
    """The mean IoU, the confidence and the flag of each image."""
    found = (each for name in names for each in answered(method, name))
    return np.transpose(
        [(scores["miou"], answer.confidence, answer.is_flagged) for answer, _, scores in found]
    )


def confidence(method):
    for name in sets.NAMES:
        iou, sure, flagged = judgements(method, [name])
        yield f"{name}, mean confidence", sure.mean()
        yield "  its rank correlation with IoU", spearmanr(iou, sure).statistic
        yield "  images with a reason", flagged.mean()
    iou, sure, flagged = judgements(method, sets.NAMES)
    yield "all, rank correlation with IoU", spearmanr(iou, sure).statistic
    yield f"  area under ROC, for IoU under {BAD}", roc_auc_score(iou >= BAD, sure)
    for name, chosen in (f"IoU under {BAD}", iou < BAD), (f"IoU over {GOOD}", iou > GOOD):
        yield f"{name}: images", chosen.sum()
        yield "  median confidence", np.median(sure[chosen])
        yield "  confidence under 0.6", np.mean(sure[chosen] < 0.6)
        yield "  with a reason", flagged[chosen].mean()


def bounds(method):
    for name in sets.NAMES:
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
    "Mean IoU at the true k": accuracy,
    "BSDS500 val, k=4: pixels that keep their class": stability,
    "Automatic k: images right": counting,
    "Confidence and reasons": confidence,
    "Bounds that hold the true area": bounds,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--alone", action="store_true", help="leave out k-means, which takes most of the time"
    )
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    methods = {"ifsce": Default(options.seed), "no ensemble": WithoutEnsemble(options.seed)}
    if not options.alone:
        methods["k-means"] = PixelKMeans(options.seed)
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
