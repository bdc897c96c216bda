"""The review page of a run whose images and OUT are in a bucket."""

import numpy as np

import ifsce
from ifsce.cli.main import main
from ifsce.flows.steps import reporting
from ifsce.review.snapshot import Snapshot
from ifsce.review.teaching import Teaching
from ifsce.storage.backends.locations import open_folder


def test_the_page_is_written_completed_and_then_left_alone(s3, photos, monkeypatch, capsys):
    def run():
        ifsce.run("s3://lab/in", "s3://lab/out", k=3, method="ifsce-paper", workers=0)
        return s3.objects("out/report/")

    monkeypatch.setattr(reporting, "ALWAYS", 2)
    monkeypatch.setattr(reporting, "_SHARE", 0)
    s3.upload(photos, "in")
    assert len(first := run()) == 3
    assert b'"originals":[]' in first.pop("index.html")
    assert main(["report", "s3://lab/out", "--workers", "0"]) == 0
    assert "pictures of 5 of 5 images: s3://lab/out/report/index.html" in capsys.readouterr().out
    whole = s3.objects("out/report/")
    assert first.items() < whole.items()
    assert run() == whole


def test_the_brush_changes_several_files_and_undoes_that(s3, photos):
    s3.upload(photos, "in")
    ifsce.run("s3://lab/in", "s3://lab/out", k=3, classes="collection", workers=0)
    brush = Teaching(Snapshot(open_folder("s3://lab/out")))
    for label in 1, 2, 3:
        brush.stroke(label % 2, label, 2, np.array([[8.0 * label, 8]]))
    before = s3.objects("out/examples/")
    assert len(before) == 3
    brush.remove_class(1)
    assert s3.objects("out/examples/")["classes.txt"] == b"class 2\nclass 3\n"
    brush.undo()
    assert s3.objects("out/examples/") == before
