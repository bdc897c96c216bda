"""Inputs on which the first release gave wrong areas, each through `ifsce run` with its own flags."""

import csv
import os
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from skimage.measure import label

from ifsce.cli.main import main
from ifsce.pipeline.metrics import shared_pixels

CASES = Path(os.environ.get("IFSCE_DATA", "")) / "failing"
pytestmark = pytest.mark.skipif("IFSCE_DATA" not in os.environ, reason="IFSCE_DATA is not set")


@pytest.mark.parametrize("case", sorted(path.parent.name for path in CASES.glob("*/flags.txt")))
def test_the_areas_are_right(case, tmp_path):
    flags = (CASES / case / "flags.txt").read_text().split()
    assert main(["run", str(CASES / case / "images"), "--out", str(tmp_path), "--workers", "0", *flags]) == 0
    with (tmp_path / "images.csv").open(encoding="utf-8-sig") as table:
        rows = list(csv.DictReader(table))
    assert len(rows) == len(list((CASES / case / "images").iterdir()))

    objects = set()
    for row in rows:
        if not (file := CASES / case / "truth" / f"{Path(row['path']).stem}.png").exists():
            assert row["reason"], f"{row['path']} must be flagged"
            continue
        labels, truth = (
            np.asarray(Image.open(BytesIO(path.read_bytes()))) for path in (tmp_path / row["mask"], file)
        )
        np.testing.assert_array_equal(labels == 0, truth == 0)
        pieces = label(truth) if "regions" in flags else truth
        shared = shared_pixels(labels, pieces, left_out=0, void=0)
        best = shared.argmax(axis=0)
        assert len(set(best)) == len(best)
        assert np.abs(shared.sum(axis=1)[best] - shared.sum(axis=0)).max() <= 0.01 * truth.size
        assert (shared.max(axis=0) > 0.9 * shared.sum(axis=0)).all()
        objects.add(int(np.median(labels[truth == 2])))
    assert len(objects) == 1
