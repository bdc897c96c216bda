"""Time `segment` beside its peers on one thread, then on large images.

IFSCE_DATA=... python -m benchmarks.segment [--megapixels 24 240]
"""

import argparse
import io
import os
import time
import tracemalloc
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

import ifsce
from benchmarks import peers
from ifsce.pipeline.clustering.interval_cmeans import MAX_ITERATIONS, interval_fcm
from ifsce.pipeline.clustering.kmeans import kmeans
from ifsce.settings import Settings

K = 4
ROUNDS = 3


def default(image, k, **options):
    return ifsce.segment(image, k, **options).labels


paper = partial(default, method="ifsce-paper")


# Each entry's stride through the images: the slow peers see only some.
ENTRIES = {
    "ifsce": (default, 1),
    "ifsce, automatic k": (lambda image, k: default(image, None), 1),
    "ifsce-paper": (paper, 1),
    "ifsce-paper, automatic k": (lambda image, k: paper(image, None), 1),
    "faiss Kmeans": (peers.faiss_kmeans, 1),
    "OpenCV kmeans": (peers.opencv_kmeans, 10),
    "scikit-learn KMeans": (peers.sklearn_kmeans, 10),
    "scikit-fuzzy cmeans": (peers.skfuzzy_cmeans, 50),
}


def seconds(function, image):
    start = time.process_time()
    function(image, K)
    return time.process_time() - start


def compare(images):
    """Entries take turns, so that a busy spell falls on all. An image's time is its best of ROUNDS."""
    rounds = [
        {name: [seconds(run, image) for image in images[::stride]] for name, (run, stride) in ENTRIES.items()}
        for _ in range(ROUNDS)
    ]
    best = {name: np.min([times[name] for times in rounds], axis=0) for name in ENTRIES}
    print(f"{f'481x321, k={K}':28}{'images':>7}{'CPU ms':>9}{'x ifsce':>15}")
    for name, (_, stride) in ENTRIES.items():
        ratio = best[name].sum() / best["ifsce"][::stride].sum()
        print(f"{name:28}{len(best[name]):7}{1000 * best[name].mean():9.2f}{ratio:15.2f}")


def settling(images):
    pairs, iterations = np.array(list(combinations(Settings().fuzzifiers, 2))), []
    for image in images:
        _, colors, counts = ifsce.segment(image, K, method="ifsce-paper").histogram.bins(K)
        start = kmeans(colors, np.ones(len(colors)), K, seed=0, restarts=24).centers
        iterations.extend(interval_fcm(colors, counts, start, pairs).iterations)
    unsettled = np.mean(np.equal(iterations, MAX_ITERATIONS))
    print(
        f"ifsce-paper: a median of {np.median(iterations):.0f} iterations; {unsettled:.1%} reach the limit."
    )


def scale(photograph, megapixels):
    rows = round((megapixels * 1e6 / 1.5) ** 0.5)
    enlarged = np.asarray(Image.fromarray(photograph).resize((rows * 3 // 2, rows)))
    noise = np.random.default_rng(0).integers(0, 256, enlarged.shape, np.uint8)
    file = io.BytesIO()
    Image.fromarray(enlarged).save(file, "JPEG", quality=90)
    decoding = min(seconds(lambda *_: np.asarray(Image.open(file)), None) for _ in range(ROUNDS))
    print(f"{f'{megapixels} MP, k={K}':40}{'CPU s':>7}{'x JPEG decoding':>17}{'bytes a pixel':>15}")
    for name, run, image in (
        ("ifsce, photograph", default, enlarged),
        ("ifsce, noise", default, noise),
        ("ifsce-paper, photograph", paper, enlarged),
        ("ifsce-paper, noise, threshold 16", partial(paper, threshold=16), noise),
    ):
        tracemalloc.start()
        spent = seconds(run, image)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"{name:40}{spent:7.2f}{spent / decoding:17.1f}{3 * peak / image.size:15.1f}")


def main():
    Image.MAX_IMAGE_PIXELS = None
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megapixels", type=int, nargs="*", default=[24])
    sizes = parser.parse_args().megapixels
    paths = sorted((Path(os.environ["IFSCE_DATA"]) / "bsds500/val/images").glob("*.jpg"))
    images = [np.asarray(Image.open(path)) for path in paths]
    with threadpool_limits(1):
        compare(images)
        settling(images)
        for megapixels in sizes:
            scale(images[0], megapixels)


if __name__ == "__main__":
    main()
