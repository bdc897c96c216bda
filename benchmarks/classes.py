"""Score collection classes with one matching to the truth for each whole set, beside k-means.

IFSCE_DATA=... python -m benchmarks.classes [SET ...]
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np

import ifsce
from benchmarks.sets import NAMES, class_count, kmeans_score, matched_per_set, samples, table

OPTIONS = {"workers": 0, "quiet": True}


def fitted(images, out, **options):
    return ifsce.run([each.path for each in images], out, classes="collection", **OPTIONS | options)


def on_other_half(images, k, scratch):
    """Each image is labelled by a palette that was fitted without it."""
    tables = []
    for half in 0, 1:
        fitted(images[half::2], out := scratch / f"half-{half}", k=k)
        for each in images[1 - half :: 2]:
            tables.append(table(ifsce.segment(each.image, palette=out / "palette.json").labels, each.truth))
    return matched_per_set(tables)


def measured(name, scratch):
    images, k = samples(name), class_count(name)
    runs = [fitted(images, scratch / light, k=k, light=light) for light in ("auto", "fixed")]
    scores = [matched_per_set([table(run[i.path.name].labels, i.truth) for i in images]) for run in runs]
    palette = scratch / "auto/palette.json"
    photographs = sorted(Path(os.environ["IFSCE_DATA"], "bsds500/val/images").iterdir())[:50]
    foreign = ifsce.run(photographs, scratch / "foreign", palette=palette, **OPTIONS)
    others = (
        json.loads(palette.read_text())["light"],
        len(fitted(images, scratch / "any").names),
        f"{runs[0].summary['flagged']}/{len(images)}",
        f"{foreign.summary['flagged']}/{len(photographs)}",
    )
    return [*scores, on_other_half(images, k, scratch), kmeans_score(name, shared=True)], others


def show(name, scores, others=()):
    print(f"{name:10}", *(f"{each:9.3f}" for each in scores), *(f"{each:>9}" for each in others), flush=True)


def main():
    show("", (), ("ifsce", "fixed", "unseen", "k-means", "light", "auto k", "flagged", "foreign"))
    rows = []
    for name in sys.argv[1:] or NAMES:
        with tempfile.TemporaryDirectory() as scratch:
            scores, others = measured(name, Path(scratch))
        show(name, scores, others)
        rows.append(scores)
    show("mean", np.mean(rows, axis=0))


if __name__ == "__main__":
    main()
