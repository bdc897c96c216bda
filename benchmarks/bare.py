"""What a user would write instead of `ifsce run`: masks and areas by k-means, on a process per core.

python -m benchmarks.bare faiss|sklearn IMAGES OUT K
"""

import csv
import os
import sys
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from PIL import Image


def with_faiss(pixels, k):
    import faiss

    model = faiss.Kmeans(3, k)
    model.train(pixels)
    return model.index.search(pixels, 1)[1], model.centroids


def with_sklearn(pixels, k):
    from sklearn.cluster import KMeans

    model = KMeans(k, random_state=0).fit(pixels)
    return model.labels_, model.cluster_centers_


def one(cluster, out, k, path):
    image = np.asarray(Image.open(path).convert("RGB"))
    labels, centers = cluster(image.reshape(-1, 3).astype(np.float32), k)
    mask = Image.fromarray(labels.astype(np.uint8).reshape(image.shape[:2]))
    mask.putpalette(centers.astype(np.uint8).tobytes())
    mask.save(out / f"{path.name}.png")
    return [path.name, *np.bincount(labels.ravel(), minlength=k)]


def main(library, images, out, k):
    (out := Path(out)).mkdir(parents=True)
    work = partial(one, {"faiss": with_faiss, "sklearn": with_sklearn}[library], out, int(k))
    paths = sorted(Path(images).rglob("*.jpg"))
    with get_context("fork").Pool(min(os.cpu_count(), len(paths))) as pool:
        rows = pool.map(work, paths)
    with (out / "areas.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
