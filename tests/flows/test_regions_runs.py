import json

import numpy as np
import pytest
from pycocotools.coco import COCO
from skimage import data as photographs

import ifsce
from ifsce.cli.main import main
from tests.scenes import computed, masks, save, table

PHOTOGRAPH = photographs.coffee()[::2, ::2]


@pytest.fixture
def run(tmp_path, out):
    save(tmp_path / "images/coffee.png", PHOTOGRAPH)

    def stages_computed(**options):
        ifsce.run(tmp_path / "images", out=out, workers=0, quiet=True, **options)
        return [name for name, count in computed(out).items() if count]

    return stages_computed


def test_another_k_or_detail_only_cuts_again(run, out):
    assert run(method="regions") == ["histogram", "hierarchy", "regions"]
    for options in {"k": 5}, {"detail": 0.8}:
        assert run(method="regions", **options) == ["regions"]
        expected = ifsce.segment(PHOTOGRAPH, method="regions", **options)
        np.testing.assert_array_equal(masks(out)["coffee.png"], expected.labels)


def test_hundreds_of_regions_reach_the_masks_tables_scores_and_exports(run, out, tmp_path):
    labels = ifsce.segment(PHOTOGRAPH, 300, method="regions").labels
    save(tmp_path / "truth/coffee.png", labels)
    run(method="regions", k=300, truth=tmp_path / "truth")
    np.testing.assert_array_equal(masks(out)["coffee.png"], labels)
    assert [int(row["pixels"]) for row in table(out, "areas.csv")] == np.bincount(labels.ravel())[1:].tolist()
    assert float(table(out)[0]["covering"]) == 1
    assert main(["export", str(out), "--format", "coco", "--to", str(tmp_path / "coco.json")]) == 0
    assert len(COCO(tmp_path / "coco.json").anns) == 300


def test_smoothing_reuses_every_stage_of_the_plain_run(run, out):
    run(k=3)
    assert run(k=3, smooth=True) == ["smooth"]
    expected, stored = ifsce.segment(PHOTOGRAPH, 3, smooth=True), ifsce.open_run(out)["coffee.png"]
    np.testing.assert_array_equal(masks(out)["coffee.png"], expected.labels)
    np.testing.assert_array_equal(stored.confidence, expected.confidence)
    assert run(k=3) == []


def test_smoothing_keeps_the_classes_of_a_collection(run, out):
    run(k=3, classes="collection")
    plain, palette = masks(out)["coffee.png"], json.loads((out / "palette.json").read_text())
    colors = [row["color"] for row in table(out, "areas.csv")]
    assert run(k=3, classes="collection", smooth=True) == ["smooth"]
    smooth = masks(out)["coffee.png"]
    assert 0.9 < (smooth == plain).mean() < 1
    assert json.loads((out / "palette.json").read_text())["classes"] == palette["classes"]
    assert [row["color"] for row in table(out, "areas.csv")] == colors
    expected = ifsce.segment(PHOTOGRAPH, palette=out / "palette.json", smooth=True)
    np.testing.assert_array_equal(smooth, expected.labels)
