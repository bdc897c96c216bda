"""Score collection classes with one matching to the truth for each whole set, beside k-means.

IFSCE_DATA=... python -m benchmarks.classes
"""

import os
import tempfile
from itertools import permutations
from pathlib import Path

import numpy as np
from PIL import Image
from skimage.color import rgb2lab
from sklearn.cluster import KMeans

import ifsce

CLASSES = {"cwfid": 2, "wbc1": 3, "wbc2": 3}
SAMPLED = 2000  # pixels of each image, for k-means


def truth_of(image, k):
    (file,) = (image.parents[1] / "truth").glob(f"{image.stem}.*")
    return np.rint(np.asarray(Image.open(file).convert("L")) / 255 * (k - 1)).astype(int)


def one_matching(labels, truths, k):
    """The mean over images of the mean IoU."""
    pairs = zip(labels, truths, strict=True)
    tables = np.array(
        [np.bincount(ours.ravel() * k + truth.ravel(), minlength=k * k) for ours, truth in pairs]
    )

    def miou(order):
        table = tables.reshape(-1, k, k)[:, order]
        both = np.diagonal(table, axis1=1, axis2=2)
        either = table.sum(axis=1) + table.sum(axis=2) - both
        return np.ma.divide(both, either).mean(axis=1).mean()

    return max(miou(list(order)) for order in permutations(range(k)))


def frozen_kmeans(images, k):
    """One set of centres for all the images."""
    rng, pixels = np.random.default_rng(0), [image.reshape(-1, 3).astype(np.float32) for image in images]
    model = KMeans(k, n_init=4, random_state=0).fit(np.concatenate([rng.choice(p, SAMPLED) for p in pixels]))
    return list(map(model.predict, pixels))


def main():
    photographs = Path(os.environ["IFSCE_DATA"]) / "bsds500/val/images"
    print("          ifsce        halves  k-means RGB  CIELAB  flagged  of BSDS val  auto k")
    for name, k in CLASSES.items():
        paths = sorted((Path(os.environ["IFSCE_DATA"]) / name / "images").iterdir())
        images, truths = list(map(ifsce.read_image, paths)), [truth_of(path, k) for path in paths]
        with tempfile.TemporaryDirectory() as scratch:
            options, scores = {"classes": "collection", "workers": 0, "quiet": True}, []
            automatic = len(ifsce.run(paths, scratch, **options).names)
            for part in slice(0, None, 2), slice(1, None, 2), slice(None):
                run = ifsce.run(paths[part], scratch, k=k, refit=True, **options)
                scores.append(
                    one_matching([run[path.name].labels - 1 for path in paths[part]], truths[part], k)
                )
            foreign = ifsce.run(
                photographs, Path(scratch, "foreign"), palette=Path(scratch, "palette.json"), **options
            )
        rgb, lab = (
            one_matching(frozen_kmeans(each, k), truths, k) for each in (images, map(rgb2lab, images))
        )
        figures = "{2:8.3f}{0:8.3f}{1:6.3f}".format(*scores)
        print(
            f"{name:7}{figures}{rgb:13.3f}{lab:8.3f}{run.summary['unexplained']:9}{foreign.summary['unexplained']:13}{automatic:8}",
            flush=True,
        )


if __name__ == "__main__":
    main()
