"""Measuring: its speed beside scikit-image, how well `--split` counts, and the driver's memory.

python -m benchmarks.measures [speed] [split] [memory]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from skimage.measure import label, regionprops_table

from benchmarks.processes import IFSCE, cost
from ifsce.pipeline.measures.in_memory import measure_objects
from ifsce.pipeline.measures.pieces import number_pieces
from tests.heaps import ellipse, heaps, long_objects, pack, roughened, speckled

PROPERTIES = "area centroid axis_major_length axis_minor_length perimeter solidity intensity_mean bbox"
SEEDS = range(100, 104)  # none of these was used to choose the constants
SCENES = {
    "Discs that barely touch": lambda seed: heaps(seed, overlap=0.01),
    "Discs": heaps,
    "Discs, radii 6 to 25": lambda seed: heaps(seed, radii=(6, 25), side=1400),
    "Ellipses, 1.2 to 1.7 times as long as wide": lambda seed: heaps(seed, aspects=(1.2, 1.7)),
    "Ellipses, 1.5 to 2.2": lambda seed: heaps(seed, aspects=(1.5, 2.2), radii=(7, 12)),
    "Ellipses, 2.5 to 3.5": lambda seed: heaps(seed, aspects=(2.5, 3.5), radii=(6, 9), overlap=0.04),
    "A tight pack of discs": lambda seed: pack(seed - 90, 1.92),
    "Discs with ragged outlines": lambda seed: (truth := heaps(seed), roughened(truth > 0, seed)),
    "Discs, radii 4 to 7": lambda seed: heaps(seed, radii=(4, 7), side=600),
    "Discs that overlap by up to 20%": lambda seed: heaps(seed, overlap=0.2),
    "Discs with 0.5% of their pixels missing": lambda seed: speckled(heaps(seed), seed, 0.005),
    "Long single objects": long_objects,
    "Long single objects, ragged": lambda seed: (truth := long_objects(seed), roughened(truth > 0, seed)),
}


def cpu_seconds(function):
    function()
    start = time.process_time()
    found = function()
    return time.process_time() - start, found


def speed():
    """6,724 ellipses in 4 megapixels, from the labels to the table."""
    random, labels = np.random.default_rng(0), np.ones((2050, 2050), np.uint8)
    for row, column in np.ndindex(82, 82):
        shape = ellipse(random.uniform(6, 9.9), random.uniform(4, 6), random.uniform(0, np.pi))
        labels[25 * row :, 25 * column :][: len(shape), : len(shape)] += shape
    rgb = random.integers(0, 256, (*labels.shape, 3), np.uint8)
    peer, theirs = cpu_seconds(lambda: regionprops_table(label(labels == 2), rgb, PROPERTIES.split()))
    for options in {"objects": 2}, {"objects": 2, "split": True}:
        seconds, ours = cpu_seconds(lambda options=options: measure_objects(labels, 2, options, rgb))
        assert np.allclose(ours["solidity"], theirs["solidity"])
        print(f"{options}: {len(ours):,} in {seconds:.3f} s against {peer:.2f} s, {peer / seconds:.1f}x")


def split():
    print("| Scene | True | Without `--split` | With | Error |\n| --- | --- | --- | --- | --- |")
    for name, paint in SCENES.items():
        counts = np.zeros(3, int)
        for scene in map(paint, SEEDS):
            truth, mask = scene if isinstance(scene, tuple) else (scene, scene > 0)
            counts += truth.max(), number_pieces(mask, [1]).max(), number_pieces(mask, [1], True).max()
        print(f"| {name} | {' | '.join(f'{n:,}' for n in counts)} | {counts[2] / counts[0] - 1:+.1%} |")


def memory():
    """Runs of one and of ten million objects, and the same commands again."""
    dots = np.zeros((2000, 2000), np.uint8)
    dots[::4, ::4] = dots[1::4, ::4] = 200
    for count in 4, 40:
        with tempfile.TemporaryDirectory() as folder:
            (images := Path(folder, "in")).mkdir()
            for number in range(count):
                Image.fromarray(dots + number).save(images / f"{number}.png")
            command = *IFSCE, "run", images, "--out", Path(folder, "out"), "-k", 2, "--objects", 2, "--quiet"
            for turn in "first", "again":
                spent = cost(*command, "--workers", 2)
                print(
                    f"{count * 250_000:,} objects, {turn}: the driver takes {spent.own_megabytes:.0f} MB "
                    f"and {spent.own_cpu:.0f} s of processor time"
                )
            with Path(folder, "out/objects.csv").open("rb") as table:
                assert sum(1 for _ in table) == 1 + count * 250_000


if __name__ == "__main__":
    for part in sys.argv[1:] or ("speed", "split", "memory"):
        {"speed": speed, "split": split, "memory": memory}[part]()
