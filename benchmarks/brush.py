"""Time the brush, and score starting from a run's classes.

IFSCE_DATA=... python -m benchmarks.brush [--sets coffee wbc1]
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.optimize import linear_sum_assignment

import ifsce
from ifsce.pipeline.metrics import score
from ifsce.report import pictures
from ifsce.report.layers import Patch
from ifsce.review.snapshot import Snapshot
from ifsce.review.teaching import Teaching
from ifsce.storage.backends.locations import open_folder

IMAGES, STROKES = 8, 4


def opened(images, out, k):
    ifsce.run(images, out, k=k, classes="collection", workers=0, quiet=True)
    run = Snapshot(open_folder(out))
    return run, Teaching(run)


def labels_of(run, teaching, row):
    return teaching.grids(row, Patch(0, 0, *run.shape(row))).get("labels")


def latency(photograph, megapixels, folder):
    """From a stroke until its tile is ready to send, with the whole image on a stage of 1,000 pixels."""
    image = Image.open(photograph).convert("RGB")
    width = round((megapixels * 1e6 * image.width / image.height) ** 0.5)
    folder.mkdir()
    image.resize((width, width * image.height // image.width)).save(folder / "a.jpg", quality=92)
    run, teaching = opened(folder / "a.jpg", folder / "out", 2)
    step, seconds = 1 << max(0, int(np.log2(width / 1000))), []
    for number in range(8):
        start, place = time.process_time(), np.array([0.1 + 0.03 * number, 0.2]) * width
        teaching.stroke(0, 1 + number % 2, 6 * step, np.array([place, place + 40 * step]))
        patch = run.tile(0, step, 0, 0)
        pictures.placed(teaching.grids(0, patch), patch)
        seconds.append(time.process_time() - start)
    print(f"{megapixels:5} megapixels: {np.median(seconds[2:]):.2f} s of CPU from a stroke to its tile")


def corrections(folder, out):
    """On one image, dots and then short strokes in the largest errors. The other images are scored."""
    images = sorted((folder / "images").iterdir())[:IMAGES]
    truths = [np.array(Image.open(folder / "truth" / f"{path.stem}.png")) for path in images]
    k = max(int(truth.max()) for truth in truths)
    run, teaching = opened(images, out, k)
    clustered = [run.subject(row).layers(Patch(0, 0, *run.shape(row))).labels for row in range(len(images))]
    row = max(range(len(images)), key=lambda row: np.bincount(truths[row].ravel(), minlength=k + 1)[1:].min())
    shared = np.histogram2d(truths[row].ravel(), clustered[row].ravel(), np.arange(k + 1) + 0.5)[0]
    wanted = np.append(0, linear_sum_assignment(shared, maximize=True)[1] + 1)[truths[row]]

    def mean_iou(labels):
        others = (other for other in range(len(images)) if other != row)
        return np.mean([score(labels(other), [truths[other]])["miou"] for other in others])

    figures = [mean_iou(clustered.__getitem__)]
    teaching.seed(row, 0, 0)
    figures.append(mean_iou(lambda other: labels_of(run, teaching, other)))
    for _ in range(STROKES):
        wrong = labels_of(run, teaching, row) != wanted
        depths = [ndimage.distance_transform_edt(np.pad(wrong & (wanted == n + 1), 1)) for n in range(k)]
        label, y, x = np.unravel_index(np.argmax(depths), np.shape(depths))
        teaching.stroke(row, int(label) + 1, min(np.max(depths), 8), np.array([[x - 0.5, y - 0.5]]))
    figures.append(mean_iou(lambda other: labels_of(run, teaching, other)))
    print(
        f"{folder.name:10} clustered {figures[0]:.3f}, dots {figures[1]:.3f}, {STROKES} dabs {figures[2]:.3f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megapixels", type=float, nargs="*", default=[0.5, 2, 12])
    parser.add_argument("--sets", nargs="*", default=["coffee", "wbc1", "wbc2", "rust", "cover", "alloy"])
    given, data = parser.parse_args(), Path(os.environ["IFSCE_DATA"])
    with tempfile.TemporaryDirectory() as scratch:
        for size in given.megapixels:
            latency(data / "science/plants/arabidopsis_tray.jpg", size, Path(scratch, str(size)))
        for name in given.sets:
            corrections(data / "sets" / name, Path(scratch, name))


if __name__ == "__main__":
    main()
