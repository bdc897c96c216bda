import json

import numpy as np
import pytest
from PIL import Image
from skimage import data
from sklearn.metrics import jaccard_score

from ifsce import run
from ifsce.cli.main import main
from ifsce.pipeline.metrics import score

TRUTH = np.repeat(np.array([[10, 10, 10, 10, 10, 10, 20, 20, 20, 30]], np.uint8), 10, axis=0)
LABELS = np.repeat(np.array([[2, 2, 2, 2, 2, 1, 1, 1, 1, 1]], np.uint8), 10, axis=0)


def evaluated(folder, capsys, mask, reference, *flags):
    for name, image in ("masks", mask), ("truth", reference):
        (folder / name).mkdir(exist_ok=True)
        Image.fromarray(image).save(folder / name / "a.png")
    status = main(["evaluate", str(folder / "masks"), "--truth", str(folder / "truth"), *flags])
    return status, capsys.readouterr().out


def test_each_true_class_has_its_iou_and_area_error(tmp_path, capsys):
    found = json.loads(evaluated(tmp_path, capsys, LABELS, TRUTH, "--json")[1])
    ious = jaccard_score(TRUTH.ravel(), np.where(LABELS == 2, 10, 20).ravel(), average=None)
    assert [each["truth"] for each in found["classes"]] == [10, 20, 30]
    assert [each["iou"] for each in found["classes"]] == pytest.approx(ious, abs=1e-6)
    assert [each["area_bias"] for each in found["classes"]] == pytest.approx([-0.1, 0.2, -0.1])
    assert [each["class"] for each in found["per_image"]["a.png"]["classes"]] == [1, 2, None]
    line = "True class 30: IoU 0.0000, area off by 10.00% of the image (bias -10.00%)."
    assert line in evaluated(tmp_path, capsys, LABELS, TRUTH)[1]


def test_a_label_too_many_has_no_true_class_and_several_annotators_give_no_classes():
    assert score(TRUTH, [LABELS])["classes"][-1] == [30, None, 0, 0.1]
    assert "classes" not in score(LABELS, [TRUTH, TRUTH])


@pytest.mark.parametrize("kind", ["grey", "overlay", "indexed"])
def test_a_picture_is_no_reference(tmp_path, capsys, kind):
    picture = data.camera() if kind == "grey" else data.astronaut()
    if kind == "overlay":
        picture[:, :380] = 255, 0, 0
    elif kind == "indexed":
        picture = np.asarray(Image.fromarray(picture).quantize(128))
    status, said = evaluated(tmp_path, capsys, np.eye(512, dtype=np.uint8), picture)
    assert status == 1
    assert "looks like a photograph" in said


def test_thousands_of_small_objects_are_a_reference(tmp_path, capsys):
    objects = np.arange(2500, dtype=np.uint16).reshape(50, 50).repeat(2, axis=0).repeat(2, axis=1)
    assert evaluated(tmp_path, capsys, objects, objects)[0] == 0


def test_a_run_gives_them_in_its_table_and_summary(tmp_path):
    for name, image in ("in", LABELS * 100), ("truth", TRUTH):
        (tmp_path / name).mkdir()
        Image.fromarray(image).save(tmp_path / name / "a.png")
    found = run(tmp_path / "in", tmp_path / "out", k=2, truth=tmp_path / "truth", workers=0)
    assert found.areas[["truth", "iou", "area_error"]].to_numpy(float) == pytest.approx(
        np.array([[20, 3 / 5, 0.2], [10, 5 / 6, -0.1]]), abs=1e-6
    )
    assert [each["area_error"] for each in found.summary["scores"]["classes"]] == pytest.approx(
        [0.1, 0.2, 0.1]
    )
