"""The IFSCE paper's Table 1, rebuilt: accuracy on its seven images, beside the published figures.

IFSCE_DATA=... python -m benchmarks.paper7 [--seeds 20]
"""

import argparse
import csv
import os
from pathlib import Path

import numpy as np
from PIL import Image

import ifsce
from ifsce.pipeline.metrics import score

# By their names in table1.csv.
COLUMNS = {name: name for name in ("fcm", "it2fcm", "nystrom", "fcm-mcla", "it2fcm-mcla", "nystrom-mcla")}
COLUMNS["ifsce"] = "ifsce-paper"


def line(*cells):
    print(f"| {' | '.join(f'{cell:13}' for cell in cells)} |")


def beside(ours, published):
    return (f"{found:.3f} ({printed:.3f})" for found, printed in zip(ours, published, strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    seeds = range(parser.parse_args().seeds)
    folder = Path(os.environ["IFSCE_DATA"]) / "paper7"
    line("Image", *COLUMNS.values())
    line(*["---"] * (1 + len(COLUMNS)))
    scores, published = [], []
    for row in csv.DictReader((folder / "table1.csv").read_text().splitlines()):
        image = ifsce.read_image(folder / "images" / f"{row['image']}.jpg")
        truth = np.asarray(Image.open(folder / "truth" / f"{row['image']}.png"))
        results = (
            [ifsce.segment(image, row["k"], method=m, seed=seed) for m in COLUMNS.values()] for seed in seeds
        )
        scores.append([[score(result.labels, [truth])["accuracy"] for result in some] for some in results])
        published.append([float(row[name]) for name in COLUMNS])
        line(f"{row['image']}, k={row['k']}", *beside(scores[-1][0], published[-1]))
    line("Mean", *beside(np.mean(scores, axis=0)[0], np.mean(published, axis=0)))
    line("Worst seeds", *(f"{mean:.3f}" for mean in np.min(scores, axis=1).mean(axis=0)))
    print(f"\nSeed 0, with Table 1 in brackets. The last row takes each image's worst of {len(seeds)} seeds.")
    print("These masks are model-labelled, not the paper's own, and about 0.03 kinder.")


if __name__ == "__main__":
    main()
