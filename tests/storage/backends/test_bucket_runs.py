"""Whole runs on S3, against the same run on disk."""

import random
import subprocess
import sys

import numpy as np
import pytest

import ifsce
from ifsce.cli.main import main
from ifsce.storage.backends.disk import Disk
from ifsce.storage.backends.locations import open_folder
from tests.buckets import KEY_ID, SECRET, TOKEN, Fault
from tests.scenes import collection, save, scene
from tests.storage.upkeep import call, computed, contents, published, run

pytestmark = pytest.mark.usefixtures("quick_retries")
OUT = "s3://lab/out"


def undisturbed(photos, tmp_path, **options):
    return published(Disk(run(photos, tmp_path / "undisturbed", **options).out))


def test_every_location_on_a_server_that_fails_some_requests(s3, tmp_path):
    photos, keep = collection(tmp_path / "photos", 4), np.tri(24, 36, 12, np.uint8) * 255
    save(photos / "é [1]" / "a+b %20#.png", scene(9))
    for path in photos.rglob("*.png"):
        save(tmp_path / "keep" / path.relative_to(photos), keep)
        save(tmp_path / "truth" / path.relative_to(photos), keep.T.reshape(keep.shape))
    local = {"mask": tmp_path / "keep", "truth": tmp_path / "truth"}
    remote = {name: s3.upload(folder, name) for name, folder in local.items()}
    dice, failed = random.Random(0), []

    def some(request):
        if dice.random() < 0.15:
            failed.append(Fault(*dice.choice([(503, "SlowDown"), (0, "")]), after=dice.random() < 0.5))
            return failed[-1]
        return None

    s3.fault = some
    result = run(s3.upload(photos, "in"), OUT, workers=2, batch_size=3, **remote)
    assert s3.published() == undisturbed(photos, tmp_path, **local)
    assert (len(set(failed)), result.summary["scores"]["images"]) == (4, 5)
    np.testing.assert_array_equal(ifsce.open_run(OUT)["000.png"].labels != 0, keep != 0)
    stored = b"".join(s3.objects().values())
    assert not any(secret.encode() in stored for secret in (KEY_ID, SECRET, TOKEN, s3.endpoint))


def test_more_than_1000_images_and_a_rerun_without_a_request_for_each(s3, tmp_path):
    photos = collection(tmp_path / "photos", 2)
    for number in range(1001):
        s3.put(f"in/{number:04}.png", (photos / f"00{number % 2}.png").read_bytes())
    s3.put("in/list.txt", "".join(f"{number:04}.png\n" for number in range(1001)).encode())
    expected = undisturbed(photos, tmp_path)
    out = Disk(run("s3://lab/in", tmp_path / "out").out)
    assert list(contents(out, "masks/*").values()) == [
        expected[f"masks/00{n % 2}.png.png"] for n in range(1001)
    ]
    s3.requests.clear()
    assert len(run("s3://lab/in/list.txt", out)) == 1001
    assert len(s3.requests) < 20


def test_a_rerun_verify_and_clean(s3, tmp_path, capsys):
    photos, out = collection(tmp_path / "photos", 2), open_folder(OUT)
    run(s3.upload(photos, "in"), OUT, k=2)
    run("s3://lab/in", OUT)
    s3.requests.clear()
    assert computed(run("s3://lab/in", OUT)) == {}
    assert not [request.path for request in s3.requests if request.path.endswith(".png")]
    assert "other settings" in call("clean", out, capsys)[1]
    assert [call(name, out, capsys)[0] for name in ("status", "verify")] == [0, 0]
    chunk = next(key for key in s3.objects() if "/histogram/" in key and key.endswith("index/c.0"))
    s3.put(chunk, s3.objects()[chunk][:-1])
    assert call("verify", out, capsys)[0] == 1
    assert computed(run("s3://lab/in", OUT)) == {"histogram": 2}
    assert s3.published() == undisturbed(photos, tmp_path)


def test_a_name_that_cannot_be_a_key_fails_alone(s3, tmp_path):
    photos = collection(tmp_path / "photos", 1)
    save(photos / "a\nb.png", scene(5))
    assert list(run(photos, OUT).failures) == ["a\nb.png"]
    assert "masks/000.png.png" in s3.published()


@pytest.mark.usefixtures("impatient")
@pytest.mark.parametrize("lost", ["/lab/in/001.png", "/lab/out/masks/001.png.png"])
def test_an_outage_stops_the_run_and_fails_no_image(s3, tmp_path, capsys, lost):
    photos = collection(tmp_path / "photos", 2)
    arguments = ["run", s3.upload(photos, "in"), "--out", OUT, "-k", "3", "--workers", "0", "--quiet"]
    s3.fault = lambda request: Fault() if request.path == lost else None
    assert main(arguments) == 1
    said = capsys.readouterr()
    assert (said.out, said.err.count("\n"), "s3://lab has been failing" in said.err) == ("", 1, True)
    assert "images.csv" not in s3.published()
    s3.fault = lambda request: None
    assert main(arguments) == 0
    assert s3.published() == undisturbed(photos, tmp_path)


@pytest.mark.parametrize("flag", [None, "--out", "--mask", "--truth"])
def test_a_url_with_a_password_is_not_repeated_or_stored(photos, out, capsys, flag):
    url = "s3://id:hunter2@lab/in"
    assert main(["run", str(photos) if flag else url, "--out", str(out), *([flag, url] if flag else [])]) == 2
    assert "hunter2" not in "".join(capsys.readouterr())
    assert not out.exists()


def test_local_work_loads_no_s3_library(tmp_path):
    script = (
        "import sys, ifsce.flows.launch, ifsce.storage.store.clean, ifsce.storage.store.verify;"
        "from ifsce.storage.backends.locations import open_folder; open_folder('.').entry('a');"
        "print({'obstore', 'botocore'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
