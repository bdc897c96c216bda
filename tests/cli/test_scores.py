"""`--truth`, `ifsce evaluate` and `ifsce compare`."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.io import loadmat

from ifsce.cli.main import main
from ifsce.flows.scores import evaluation
from ifsce.pipeline.metrics import NAMES
from ifsce.storage.backends import disk
from tests import samples
from tests.scenes import computed, masks, save, table

STRIPES = samples.stripes()
# A reference with its first border 8 columns too far right: 24, 8 and 16 columns against 16 each.
SHIFTED = np.where(np.arange(48) < 24, 0, STRIPES).astype(np.uint8)
ACCURACY, MIOU = 40 / 48, (16 / 24 + 8 / 16 + 1) / 3
PERFECT = {"accuracy": 1, "miou": 1, "pri": 1, "voi": 0, "covering": 1}
RUN = "run in --out out -k 3 --workers 0"


@pytest.fixture
def ifsce(tmp_path, monkeypatch, capsys):
    """Call the command beside `in` and `truth`, and return what it prints."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(disk, "_CLOCK_STEP_NS", 0)  # or files this young would always be read again
    for name, truth in ("a", STRIPES), ("b", SHIFTED):
        save(Path(f"in/{name}.png"), samples.patches())
        save(Path(f"truth/{name}.png"), truth)

    def call(line, *more, status=0):
        assert main([*line.split(), *map(str, more)]) == status
        printed = capsys.readouterr()
        return json.loads(printed.out) if "--json" in line else printed.err if status == 2 else printed.out

    return call


def test_truth_added_to_a_finished_run_segments_nothing(ifsce):
    ifsce(RUN)
    before = masks("out")
    assert "accuracy" not in table("out")[0]
    assert f"Scored 2 images: accuracy {(1 + ACCURACY) / 2:.4f}" in ifsce(f"{RUN} --truth truth")
    assert not any(computed("out").values())
    np.testing.assert_equal(masks("out"), before)
    a, b = table("out")
    assert {name: float(a[name]) for name in NAMES} == PERFECT
    assert (float(b["accuracy"]), float(b["miou"])) == pytest.approx((ACCURACY, MIOU), abs=1e-6)
    scores = json.loads(Path("out/run.json").read_text())["scores"]
    for folder in "out", "out/masks":
        assert scores.items() <= ifsce(f"evaluate {folder} --truth truth --json").items()

    ifsce(f"{RUN} --truth truth --ignore-label 0")
    assert float(table("out")[1]["accuracy"]) == 1
    save(Path("truth/a.png"), np.ones_like(STRIPES))
    ifsce(f"{RUN} --truth truth --ignore-label 0")
    assert float(table("out")[0]["accuracy"]) == pytest.approx(1 / 3, abs=1e-6)
    ifsce(RUN)
    assert "accuracy" not in table("out")[0]


def test_a_bad_reference_costs_only_its_scores(ifsce):
    for name in "cde":
        save(Path(f"in/{name}.png"), samples.patches())
    save(Path("truth/d.png"), STRIPES[1:])
    Path("truth/e.png").write_text("no image")
    assert "Not scored: 3 images" in ifsce(f"{RUN} --truth truth")
    assert len(masks("out")) == 5
    for row, cause in zip(table("out")[2:], ["no reference", "48 x 31", "e.png cannot be"], strict=True):
        assert (row["status"], row["accuracy"], cause in row["reason"]) == ("ok", "", True)


@pytest.mark.parametrize("truth", ["in", "."])
def test_an_image_is_never_its_own_reference(ifsce, truth):
    assert "No file in the truth folder" in ifsce(f"{RUN} --truth {truth}", status=2)


def test_0_is_left_out_of_our_masks_and_a_class_in_those_of_others(ifsce):
    ifsce(f"{RUN} --ignore-color 40,50,130")
    Path("out/masks").rename("copied")
    save(Path("theirs/b.png"), STRIPES)
    assert ifsce("evaluate copied --truth truth --json")["per_image"]["b.png.png"]["accuracy"] == 24 / 32
    theirs = ifsce("evaluate theirs --truth truth --json")
    assert (theirs["accuracy"], theirs["miou"]) == pytest.approx((ACCURACY, MIOU))
    assert (theirs["images"], theirs["unused"]) == (1, ["a.png"])


def test_evaluate_gives_the_same_scores_in_one_job_and_in_several(ifsce, monkeypatch):
    whole = ifsce("evaluate in --truth truth --json")
    monkeypatch.setattr(evaluation, "_JOB_BYTES", 1)
    assert ifsce("evaluate in --truth truth --json --workers 0") == whole
    assert whole["accuracy"] == pytest.approx((1 + ACCURACY) / 2)


def test_evaluate_names_what_it_could_not_score(ifsce):
    save(Path("theirs/a.png"), samples.patches())
    save(Path("theirs/c.png"), STRIPES)
    lines = ifsce("evaluate theirs --truth truth", status=1).splitlines()
    assert [line for line in lines if "True class" not in line] == [
        "Scored 1 image: accuracy 1.0000, mIoU 1.0000, PRI 1.0000, VoI 0.0000, covering 1.0000.",
        "  c.png: Not scored. It has no reference in the truth folder.",
        "No mask for 1 reference, such as b.png.",
    ]
    assert "gone" in ifsce("evaluate gone --truth truth", status=2)
    assert "gone" in ifsce("evaluate theirs --truth gone", status=2)


def test_an_empty_mask_is_no_fault_in_evaluate_as_in_a_run(ifsce):
    save(Path("in/b.png"), np.zeros((32, 48, 4), np.uint8))
    ifsce(f"{RUN} --truth truth")
    assert ifsce("evaluate out --truth truth --json")["unscored"] == {"b.png.png": "Every pixel is left out."}


def test_no_file_is_scored_against_itself_when_one_folder_holds_the_other(ifsce):
    save(Path("truth/theirs/c.png"), STRIPES)
    assert "No file in the truth folder" in ifsce("evaluate truth/theirs --truth truth", status=2)
    Path("in/a.png").unlink()
    Path("truth").rename("in/truth")
    assert list(ifsce("evaluate in --truth in/truth --json")["per_image"]) == ["b.png"]


def test_an_ignored_colour_holds_in_a_reference_that_has_only_greys(ifsce):
    save(Path("truth/a.png"), np.uint8([[0, 0, 0], [255, 255, 255], [255, 255, 255]])[STRIPES])
    scores = ifsce(f"evaluate in --truth truth --json --ignore-label {0xFFFFFF}")
    assert scores["per_image"]["a.png"]["accuracy"] == 1


def test_evaluate_gives_the_figures_of_the_official_benchmark(ifsce, data):
    fixture = data / "bsds500/benchmark-fixture"
    for file in (fixture / "segs").iterdir():
        for level, labels in enumerate(loadmat(file)["segs"].flat):
            save(Path(f"level{level}/{file.stem}.png"), labels.astype(np.uint16))
    found = [ifsce(f"evaluate level{level} --json --truth", fixture / "truth") for level in range(5)]
    expected = [np.loadtxt(fixture / f"expected/eval_{n}.txt")[:, 1:] for n in ("RI_VOI_thr", "cover_th")]
    figures = [[scores[name] for name in ("pri", "voi", "covering")] for scores in found]
    np.testing.assert_allclose(figures, np.hstack(expected), rtol=0, atol=1e-5)


def test_compare_prints_a_table_and_draws_the_methods(ifsce):
    head, *rows, last = ifsce("compare in --truth truth --methods kmeans,ifsce-paper -k 3").splitlines()
    assert head.split() == ["method", "accuracy", "mIoU", "PRI", "VoI", "covering", "ms/image"]
    figures = [f"{(1 + ACCURACY) / 2:.4f}", f"{(1 + MIOU) / 2:.4f}"]
    assert [row.split()[:3] for row in rows] == [["kmeans", *figures], ["ifsce-paper", *figures]]
    assert "comparison.png" in last
    with Image.open("comparison.png") as picture:
        green = (np.asarray(picture) == samples.COLORS[2]).all(axis=2)
    # Each tile has one green stripe: two images, each beside its reference and two methods.
    assert [np.diff(green.any(axis=axis)).sum() // 2 for axis in (1, 0)] == [2, 4]


def test_compare_scores_as_a_run_does_and_gets_past_a_bad_file(ifsce):
    save(Path("in/a.png"), samples.noise(32, 48))
    Path("in/c.png").write_text("no image")
    compared = ifsce("compare in --truth truth --methods fcm,injw -k 3 --json", status=1)
    assert list(compared["problems"]) == ["c.png"]
    for method in "fcm", "injw":
        ifsce(f"{RUN} --truth truth --method {method}", status=1)
        scores = json.loads(Path("out/run.json").read_text())["scores"]
        assert scores.items() <= compared["methods"][method].items()


def test_compare_without_truth_gives_times_and_overwrites_only_its_own_picture(ifsce):
    Path("comparison.png").write_text("mine")
    head, _, last = ifsce("compare in --methods kmeans").splitlines()
    assert (head.split(), "comparison-2.png" in last) == (["method", "ms/image"], True)
    ifsce("compare in --methods kmeans --picture comparison-2.png")
    assert "another name" in ifsce("compare in --picture comparison.png", status=2)
    assert Path("comparison.png").read_text() == "mine"
    assert "'kmeens'" in ifsce("compare in --methods kmeens", status=2)


def test_compare_refuses_a_config_with_collection_classes(ifsce):
    Path("job.toml").write_text('classes = "collection"')
    assert "each image alone" in ifsce("compare in --methods ifsce --config job.toml", status=2)


def test_workers_give_the_scores_of_one_process(ifsce):
    for number in range(17):
        save(Path(f"in/{number}.png"), samples.noise(32, 48, seed=number))
        save(Path(f"truth/{number}.png"), STRIPES)
    alone, spread = (
        ifsce(f"compare in --truth truth --methods kmeans -k 3 --json --workers {workers}")["methods"][
            "kmeans"
        ]
        for workers in (0, 1)
    )
    assert alone["images"] == 19
    assert alone | {"ms": 0} == spread | {"ms": 0}
