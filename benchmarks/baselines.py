"""INJW and the baselines: memory, speed beside their peers on one thread, stability and quality.

IFSCE_DATA=... python -m benchmarks.baselines [memory] [speed] [minima] [stability] [quality]
"""

import argparse
import os
import resource
import sys
import time
import tracemalloc
from dataclasses import fields
from functools import partial
from pathlib import Path

import numpy as np
from imagecodecs import zstd_encode
from PIL import Image
from threadpoolctl import threadpool_limits

import ifsce
from ifsce.pipeline.methods import method_for
from ifsce.pipeline.metrics import score
from ifsce.settings import Settings

METHODS = ("kmeans", "fcm", "it2fcm", "njw", "nystrom", "fcm-mcla", "it2fcm-mcla", "nystrom-mcla", "injw")
K = 4
ROUNDS = 3
SEEDS = 5
TRUE_K = {"cwfid": 2, "wbc1": 3, "wbc2": 3}


def photographs(stride):
    paths = sorted((Path(os.environ["IFSCE_DATA"]) / "bsds500/val/images").glob("*.jpg"))
    return [ifsce.read_image(path) for path in paths[::stride]]


def labels_of(method, image, k, **options):
    return ifsce.segment(image, k, method=method, **options).labels


def timed(function, image):
    start = time.process_time()
    labels = function(image, K)
    return time.process_time() - start, labels


def agreement(first, second):
    return score(first, [second])["accuracy"]


def inertia(image, labels):
    return sum(
        image[labels == label].var(axis=0).sum() * (labels == label).sum() for label in np.unique(labels)
    )


def stored(method, image):
    """Bytes a pixel in all stages, compressed as in the store."""
    result, (_, *stages) = ifsce.segment(image, K, method=method), method_for(Settings(method=method)).stages
    arrays = [
        getattr(record, field.name) for record in map(result._record, stages) for field in fields(record)
    ]
    return sum(len(zstd_encode(array.tobytes(), 1)) for array in arrays) / result.labels.size


def memory():
    """This comes first, so that the process's peak holds no peer library."""
    small = photographs(10)
    enlarged = np.asarray(Image.fromarray(small[0]).resize((6000, 4000)))
    noise = np.random.default_rng(0).integers(0, 256, enlarged.shape, np.uint8)
    print(f"{f'k={K}':14}{'24 MP photograph':>20}{'24 MP noise':>20}{'481x321, stored':>20}")
    for method in METHODS:
        print(f"{method:14}", end="")
        size = np.mean([stored(method, image) for image in small])
        for image in enlarged, noise:
            tracemalloc.start()
            seconds, _ = timed(partial(labels_of, method), image)
            print(f"{seconds:10.2f} s{tracemalloc.get_traced_memory()[1] / 1e6:5.0f} MB", end="")
            tracemalloc.stop()
        print(f"{size:12.2f} B/pixel")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"The whole process, with both images, peaked at {peak / 1e6:.0f} MB.")


def speed():
    """Entries take turns on each image, for the best of ROUNDS. scikit-fuzzy sees every fourth, once."""
    from benchmarks import peers

    images, sparse = photographs(4), slice(None, None, 4)
    entries = {method: partial(labels_of, method) for method in METHODS} | {
        "scikit-learn": peers.sklearn_kmeans
    }
    seconds, labels, fuzzy = {name: [] for name in entries}, {name: [] for name in entries}, []
    with threadpool_limits(1):
        for number, image in enumerate(images):
            rounds = [{name: timed(entry, image) for name, entry in entries.items()} for _ in range(ROUNDS)]
            for name in entries:
                seconds[name].append(min(each[name][0] for each in rounds))
                labels[name].append(rounds[0][name][1])
            if number % sparse.step == 0:
                fuzzy.append(timed(peers.skfuzzy_cmeans, image))

    print(f"{f'{len(images)} images of 481x321, k={K}':28}{'CPU ms':>8}{'scikit-learn / this':>22}")
    for name, times in seconds.items():
        print(f"{name:28}{1000 * np.mean(times):8.1f}{sum(seconds['scikit-learn']) / sum(times):22.1f}")
    ours, theirs = (
        np.array(list(map(inertia, images, labels[name], strict=True))) for name in ("kmeans", "scikit-learn")
    )
    print(
        f"kmeans / scikit-learn's inertia: mean {np.mean(ours / theirs):.4f}, most {max(ours / theirs):.4f}"
    )
    times, expected = zip(*fuzzy, strict=True)
    ratio, same = (
        sum(times) / sum(seconds["fcm"][sparse]),
        list(map(agreement, labels["fcm"][sparse], expected, strict=True)),
    )
    print(f"scikit-fuzzy, on {len(times)} images: {1000 * np.mean(times):.0f} ms, {ratio:.0f} times fcm")
    print(f"Labels that fcm shares with it: mean {np.mean(same):.4f}, least {min(same):.4f}")


def minima():
    """FCM has local minima, so scikit-fuzzy does not always agree with itself."""
    from benchmarks.peers import skfuzzy_cmeans

    images = [image[::3, ::3] for image in photographs(1)]
    expected = [skfuzzy_cmeans(image, K) for image in images]
    entries = {"fcm": partial(labels_of, "fcm"), "its own second seed": partial(skfuzzy_cmeans, seed=1)}
    print(f"Labels shared with scikit-fuzzy, on {len(images)} images at a third of their size")
    for name, entry in entries.items():
        same = np.array(list(map(agreement, (entry(image, K) for image in images), expected, strict=True)))
        print(f"{name:28}mean {same.mean():.3f}, over 0.99 on {np.count_nonzero(same > 0.99)} images")


def stability():
    from skimage.data import camera

    found = ifsce.segment(camera(), method="injw")
    print(f"injw divides scikit-image's grey camera into the greys {found.colors[:, 0].tolist()}.")
    images = photographs(4)
    print(f"{f'Labels kept over {SEEDS} seeds':28}{'mean':>8}{'least':>8}")
    for method, k in [*((method, K) for method in METHODS), ("injw", "auto")]:
        kept = []
        for image in images:
            first, *others = (labels_of(method, image, k, seed=seed) for seed in range(SEEDS))
            kept += [agreement(first, other) for other in others]
        print(f"{f'{method}, k={k}':28}{np.mean(kept):8.3f}{min(kept):8.3f}")


def quality():
    """Mean IoU at the true k, in RGB / CIELAB."""
    columns = {}
    for name, k in TRUE_K.items():
        folder, scores = Path(os.environ["IFSCE_DATA"]) / name, []
        truths = {path.stem: path for path in (folder / "truth").iterdir()}
        for path in sorted((folder / "images").iterdir()):
            image = ifsce.read_image(path)
            # Two of wbc2's masks hold a few greys beside 0, 128 and 255.
            truth = (np.asarray(Image.open(truths[path.stem]).convert("L")) / 127.5).round().astype(np.uint8)
            results = (
                [labels_of(method, image, k, space=space) for space in ("rgb", "lab")] for method in METHODS
            )
            scores.append([[score(labels, [truth])["miou"] for labels in both] for both in results])
        columns[name] = np.mean(scores, axis=0)
    print(f"{'mIoU, RGB / CIELAB':20}{''.join(f'{name:>16}' for name in columns)}")
    for row, method in enumerate(METHODS):
        print(f"{method:20}", *("{:7.3f} / {:.3f}".format(*column[row]) for column in columns.values()))


def main():
    parts = {part.__name__: part for part in (memory, speed, minima, stability, quality)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=parts)
    names = parser.parse_args().parts
    if set(names) - parts.keys():
        parser.error(f"the parts are {', '.join(parts)}")
    for name in names:
        parts[name]()
        print()


if __name__ == "__main__":
    main()
