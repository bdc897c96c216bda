"""Exports of a run whose inputs, OUT and PATH are all in a bucket."""

import json

import pytest

import ifsce
from ifsce.flows.export import export
from tests.exports.runs import files
from tests.scenes import collection


def test_a_bucket_gets_the_same_exports_as_a_disk(s3, tmp_path):
    inputs = s3.upload(collection(tmp_path / "photos", 2), "my photos")
    ifsce.run(inputs, "s3://lab/out", k=3, workers=0, quiet=True)
    for format, name in [("coco", "c.json"), ("label-studio", "l.json"), ("voc", "v.zip"), ("ome-zarr", "z")]:
        export("s3://lab/out", format, tmp_path / "to" / name)
        for _ in range(2):
            exported = export("s3://lab/out", format, f"s3://lab/to/{name}")
            assert (exported.images, exported.remarks) == (2, {})
    found, expected = s3.objects("to/"), files(tmp_path / "to")
    for each in (found, expected):
        each.pop("z/.ifsce-export/lock", None)
    assert found == expected
    assert json.loads(found["l.json"])[0]["data"]["image"] == "s3://lab/my photos/000.png"

    s3.put("to/c.json", b"mine")
    for format, taken in [("coco", "s3://lab/to/c.json"), ("voc", "s3://lab/to/c.json"), ("voc", inputs)]:
        with pytest.raises(ifsce.UsageError):
            export("s3://lab/out", format, taken)
    assert s3.objects("to/")["c.json"] == b"mine"
