"""The quality and speed of `regions` beside scikit-image's felzenszwalb, and what `smooth` gains.

IFSCE_DATA=... python -m benchmarks.regions [photographs] [cells] [smooth] [large]
"""

import os
import sys
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from skimage.segmentation import felzenszwalb
from threadpoolctl import threadpool_limits

import ifsce
from ifsce.pipeline.metrics import pooled, score
from ifsce.storage.inputs.labels import decode_labels

RIVALS = {
    "regions": lambda image: ifsce.segment(image, method="regions").labels,
    "felzenszwalb": partial(felzenszwalb, scale=400, sigma=0.8, min_size=1000),
}
CLASSES = {"wbc1": 3, "wbc2": 3, "cwfid": 2}


def labelled(name):
    folder = Path(os.environ["IFSCE_DATA"]) / name
    for path in sorted((folder / "images").iterdir()):
        (file,) = (folder / "truth").glob(f"{path.stem}.*")
        truths = decode_labels(file.read_bytes(), max_pixels=2**24)
        if name.startswith("wbc"):  # two of these references have stray greys
            truths = [np.rint(truth / 127.5).astype(np.uint8) for truth in truths]
        yield np.asarray(Image.open(path).convert("RGB")), truths


def timed(function, image):
    start = time.process_time()
    return function(image), time.process_time() - start


def photographs():
    scores, seconds = ({name: [] for name in RIVALS} for _ in range(2))
    for image, truths in labelled("bsds500/val"):
        for name, rival in RIVALS.items():
            labels, took = timed(rival, image)
            scores[name].append(score(labels, truths))
            seconds[name].append(took)
    print("bsds500/val      PRI    VoI  covering  median ms")
    for name in RIVALS:
        row = "{pri:6.3f} {voi:6.3f} {covering:9.3f}".format(**pooled(scores[name]))
        print(f"{name:13} {row} {1000 * np.median(seconds[name]):10.1f}")
    print(f"regions is {np.median(seconds['felzenszwalb']) / np.median(seconds['regions']):.1f}x as fast")


def cells():
    tuned = [partial(felzenszwalb, scale=s, sigma=0.8, min_size=m) for s in (400, 1000) for m in (100, 300)]
    print("covering  regions  felzenszwalb  its best of 5 settings")
    for name in "wbc1", "wbc2":
        pairs = list(labelled(name))
        ours, *theirs = (
            pooled([score(rival(image), truths) for image, truths in pairs])["covering"]
            for rival in (*RIVALS.values(), *tuned)
        )
        print(f"{name:8} {ours:8.3f} {theirs[0]:13.3f} {max(theirs):23.3f}")


def smooth():
    print("mean IoU   plain  smooth  median ms, plain and smooth")
    for name, k in CLASSES.items():
        rows = []
        for image, truths in labelled(name):
            runs = [timed(partial(ifsce.segment, k=k, smooth=on), image) for on in (False, True)]
            rows.append([(score(result.labels, truths)["miou"], 1000 * took) for result, took in runs])
        (plain, smoothed), (before, after) = np.mean(rows, axis=0)[:, 0], np.median(rows, axis=0)[:, 1]
        print(f"{name:8} {plain:7.4f} {smoothed:7.4f} {before:10.1f} {after:8.1f}")


def large():
    images = [image for image, _ in labelled("bsds500/val")][::20]
    print("megapixels  median s  peak bytes per pixel  covering of the small copy's regions")
    for zoom in 4, 12.5:
        rows = []
        for image in images:
            size = round(image.shape[1] * zoom), round(image.shape[0] * zoom)
            enlarged = np.asarray(Image.fromarray(image).resize(size, Image.Resampling.BICUBIC))
            small = Image.fromarray(RIVALS["regions"](image)).resize(size, Image.Resampling.NEAREST)
            tracemalloc.start()
            labels, took = timed(RIVALS["regions"], enlarged)
            peak = tracemalloc.get_traced_memory()[1] / labels.size
            tracemalloc.stop()
            rows.append((took, peak, score(labels, [np.asarray(small)])["covering"]))
        took, peak, covering = np.transpose(rows)
        print(f"{labels.size / 1e6:10.1f} {np.median(took):9.2f} {peak.max():21.1f} {covering.mean():37.3f}")


def main():
    parts = {part.__name__: part for part in (photographs, cells, smooth, large)}
    with threadpool_limits(1):
        for name in sys.argv[1:] or parts:
            parts[name]()
            print()


if __name__ == "__main__":
    main()
