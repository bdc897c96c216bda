"""Time and peak memory of `segment` on large images, beside decoding their JPEG files, on one thread.

IFSCE_DATA=... python -m benchmarks.large [--method NAME] [-k N] [--megapixels 24 240] [--run N]
"""

import argparse
import math
import os
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import simplejpeg
from PIL import Image

import ifsce
from ifsce.settings import METHODS

ROWS, COLUMNS = 4000, 6000
ROUNDS = 3


def photographs():
    paths = sorted((Path(os.environ["IFSCE_DATA"]) / "bsds500/val/images").glob("*.jpg"))
    return [image for image in map(ifsce.read_image, paths) if image.shape[0] < image.shape[1]]


def enlarged():
    """One photograph with a sensor's grain: smooth, so it decodes fast."""
    image = np.asarray(Image.fromarray(photographs()[0]).resize((COLUMNS, ROWS)))
    grain = np.random.default_rng(0).binomial(16, 0.5, (ROWS // 8, COLUMNS, 3)).astype(np.int16) - 8
    return (image + np.tile(grain, (8, 1, 1))).clip(0, 255).astype(np.uint8)


def mosaic():
    """Many photographs side by side: sharp, and rich in colours."""
    tiles = np.array(photographs())
    grid = math.ceil(ROWS / tiles.shape[1]), math.ceil(COLUMNS / tiles.shape[2])
    chosen = tiles[np.arange(math.prod(grid)).reshape(grid) % len(tiles)]
    return np.hstack(np.hstack(chosen))[:ROWS, :COLUMNS]


def noise():
    """The most colours that an image can have."""
    return np.random.default_rng(0).integers(0, 256, (ROWS, COLUMNS, 3), np.uint8)


SCENES = {scene.__name__: scene for scene in (enlarged, mosaic, noise)}


def write(scene, megapixels, path):
    """A larger image repeats the 24 megapixels, so that sizes compare on the same content."""
    rows = round(megapixels * 1e6 / COLUMNS)
    image = scene()[np.arange(rows) % ROWS]
    path.write_bytes(simplejpeg.encode_jpeg(image, 92, colorsubsampling="420"))


def timed(function, *arguments, **options):
    """Its CPU seconds and the system's part of them, which is mostly for fresh memory; and its result."""
    start, system = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_stime
    result = function(*arguments, **options)
    return (time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_stime - system), result


def idle_bytes(options):
    """The memory of this process once its kernels are loaded."""
    ifsce.segment(np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8), **options)
    return psutil.Process().memory_info().rss


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def measure(path, options):
    """The best times of decoding and of segmenting, and the peak memory, the image's own 3 bytes included."""
    idle, decoding, segmenting = idle_bytes(options), [], []
    for _ in range(ROUNDS):
        (seconds, _), image = timed(ifsce.read_image, path)
        decoding.append(seconds)
        segmenting.append(timed(ifsce.segment, image, **options)[0])
        del image
    return min(decoding), *min(segmenting), peak_bytes() - idle


def run_peak(folder, options):
    idle = idle_bytes(options)
    run = ifsce.run(folder, folder.with_name("out"), workers=0, quiet=True, **options)
    assert not run.failures, run.failures
    return peak_bytes() - idle


def apart(function, *arguments):
    """A process's peak memory never falls, so each step has its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", default="ifsce", choices=METHODS)
    parser.add_argument("-k", default="4")
    parser.add_argument("--threshold", default="auto")
    parser.add_argument("--scenes", nargs="*", choices=SCENES, default=["enlarged", "mosaic"])
    parser.add_argument("--megapixels", type=int, nargs="*", default=[24, 240])
    parser.add_argument("--run", type=int, metavar="N", help="also the memory of a run of N such images")
    given = parser.parse_args()
    options = {"method": given.method, "k": given.k, "threshold": given.threshold}
    apart(idle_bytes, options)  # compiling is no part of any figure
    print(f"{given.method}, k={given.k}; times are CPU nanoseconds a pixel, and the peak is bytes a pixel")
    print(f"{'scene':10}{'MP':>5}{'decode':>9}{'segment':>9}{'(system)':>9}{'ratio':>7}{'peak':>7}")
    with TemporaryDirectory() as temporary:
        path = Path(temporary) / "large.jpg"
        for scene in given.scenes:
            for megapixels in given.megapixels:
                apart(write, SCENES[scene], megapixels, path)
                figures = apart(measure, path, options)
                decoding, segmenting, system, peak = np.multiply(figures, (1e3, 1e3, 1e3, 1e-6)) / megapixels
                print(f"{scene:10}{megapixels:5}{decoding:9.1f}{segmenting:9.1f}{system:9.1f}", end="")
                print(f"{segmenting / decoding:7.2f}{peak:7.1f}", flush=True)
        if given.run:
            apart(write, mosaic, 24, path)
            (folder := path.with_name("images")).mkdir()
            for number in range(given.run):  # bytes after the picture make each file distinct
                (folder / f"{number}.jpg").write_bytes(path.read_bytes() + bytes(number))
            peak = apart(run_peak, folder, options)
            print(f"A run of {given.run} images of 24 megapixels peaks at {peak / 1e6:.0f} MB over idle.")


if __name__ == "__main__":
    main()
