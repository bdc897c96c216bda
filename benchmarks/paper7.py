"""The accuracy of `ifsce-paper` on the paper's seven images, beside its Table 1.

IFSCE_DATA=... python -m benchmarks.paper7
"""

import csv
import os
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import contingency_matrix

import ifsce

SEEDS = 20


def accuracy(labels, truth):
    shared = contingency_matrix(truth.ravel(), labels.ravel())
    return shared[linear_sum_assignment(shared, maximize=True)].sum() / truth.size


def main():
    folder = Path(os.environ["IFSCE_DATA"]) / "paper7"
    table = {}
    for row in csv.DictReader((folder / "table1.csv").read_text().splitlines()):
        image = np.asarray(Image.open(folder / "images" / f"{row['image']}.jpg"))
        truth = np.asarray(Image.open(folder / "truth" / f"{row['image']}.png"))
        results = (ifsce.segment(image, row["k"], method="ifsce-paper", seed=seed) for seed in range(SEEDS))
        scores = [accuracy(result.labels, truth) for result in results]
        table[f"{row['image']}, k={row['k']}"] = float(row["ifsce"]), scores[0], min(scores)
    table["mean"] = np.mean(list(table.values()), axis=0)
    print(f"{'':14}{'Table 1':>9}{'seed 0':>9}{f'worst of {SEEDS}':>13}")
    for name, (published, first, worst) in table.items():
        print(f"{name:14}{published:9.4f}{first:9.4f}{worst:13.4f}")
    print("These masks are model-merged, not the paper's own, and about 0.03 kinder.")


if __name__ == "__main__":
    main()
