"""Taught classes beside scikit-image's recipe for a random forest: quality, and CPU time on one thread.

IFSCE_DATA=... python -m benchmarks.taught [--peer] [SET ...]

Each set is taught with its strokes, and its other images are scored in one table, with the classes as
numbered. `--peer` scores the forest too, which takes minutes.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from skimage.feature import multiscale_basic_features
from skimage.future import predict_segmenter
from sklearn.ensemble import RandomForestClassifier

import ifsce
from benchmarks.sets import NAMES, class_count, folder, samples
from ifsce.pipeline.compiled.blas import one_thread
from ifsce.pipeline.pixels.picture import picture
from ifsce.pipeline.taught import teacher


def marked(name):
    files = ((each.image, folder(name) / "strokes" / each.path.name) for each in samples(name))
    return [(image, np.asarray(Image.open(file))) for image, file in files if file.exists()]


def mean_iou(name, label):
    side = class_count(name) + 1
    cells = (label(e).astype(int) * side + e.truth for e in samples(name) if not e.has_strokes)
    shared = sum(np.bincount(each.ravel(), minlength=side**2) for each in cells).reshape(side, side)[1:, 1:]
    return np.mean(shared.diagonal() / (shared.sum(axis=0) + shared.sum(axis=1) - shared.diagonal()))


def forest(name):
    """The function that labels an image."""

    def features(image):
        return multiscale_basic_features(image, sigma_min=1, sigma_max=16, channel_axis=-1, workers=1)

    known = [(features(image)[strokes > 0], strokes[strokes > 0]) for image, strokes in marked(name)]
    trees = RandomForestClassifier(50, max_depth=10, random_state=0)
    trees.fit(*map(np.concatenate, zip(*known, strict=True)))
    return lambda image: predict_segmenter(features(image), trees)


def seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def quality(name, out, with_peer):
    run = ifsce.run(folder(name) / "images", out, examples=folder(name) / "strokes", workers=0, quiet=True)
    scores = [mean_iou(name, lambda each: run[each.path.name].labels)]
    if with_peer:
        label = forest(name)
        scores.append(mean_iou(name, lambda each: label(each.image)))
    print(f"{name:10}", *(f"{each:.3f}" for each in scores), f"flagged {run.summary['flagged']}", flush=True)
    return scores


def speed(name, palette):
    k, pairs = class_count(name), marked(name)

    def whole_fit():
        examples = [teacher.study(picture(image), strokes) for image, strokes in pairs]
        teacher.fit(examples, k)
        teacher.left_out_accuracy([[each] for each in examples], k)

    print(f"{name}: fit, with the left-out check, {min(seconds(whole_fit) for _ in range(2)):.2f} s")
    image, peer = pairs[0][0], forest(name)
    works = (lambda: ifsce.segment(image, palette=palette).labels), (lambda: peer(image))
    ours, theirs = np.min([list(map(seconds, works)) for _ in range(3)], axis=0) * 3e6 / image.size
    print(f"{name}: a megapixel in {ours:.3f} s; the forest, {theirs:.2f} s: {theirs / ours:.0f}x")


def main(words):
    names = [word for word in words if word != "--peer"] or NAMES
    with tempfile.TemporaryDirectory() as scratch, one_thread():
        scores = [quality(name, Path(scratch, name), "--peer" in words) for name in names]
        print(f"{'mean':10}", *(f"{each:.3f}" for each in np.mean(scores, axis=0)))
        speed(names[0], Path(scratch, names[0], "palette.json"))


if __name__ == "__main__":
    main(sys.argv[1:])
