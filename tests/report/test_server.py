"""`ifsce review`, asked over HTTP."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import tarfile
import tracemalloc

import httpx
import numpy as np
import pytest
import tifffile
from PIL import Image

import ifsce
from ifsce.cli.main import main
from ifsce.flows.jobs import headers, subjects
from ifsce.storage.backends.locations import open_folder
from ifsce.storage.store.commits import Store
from ifsce.storage.store.heartbeat import exclusive
from tests.browser import client_of, photo_in, unpacked
from tests.paintings import painting
from tests.scenes import COMMAND, masks, save, scene, table, wait_for


def run(inputs, out, **options):
    ifsce.run(inputs, out, **{"k": 3, "workers": 0, "quiet": True} | options)
    return out


def sheet(client, step=1, down=0, across=0, row=0):
    return client.get("sheet", params={"row": row, "step": step, "down": down, "across": across})


def classes_in(out):
    entries = json.loads((out / "palette.json").read_text())["classes"]
    return [{key: entry[key] for key in ("name", "color", "ignore")} for entry in entries]


def test_only_the_page_itself_is_answered_through_any_local_port(serve, photos, out):
    (run(photos, out) / "private.txt").write_text("mine")
    with client_of(serve(out)) as client:
        routes = [("GET", path) for path in ("", "status", "mask?row=0", "nothing")] + [("POST", "apply")]
        for method, path in routes:
            for token in ("", "guess", "é"):
                assert client.request(method, path, params={"token": token}, json={}).status_code == 403
            for header in (
                {"Host": "photos.example"},
                {"Host": "localhost.example:80"},
                {"Origin": "http://photos.example"},
                {"Origin": "http://127.0.0.1:1"},
                {"Origin": "null"},
            ):
                assert client.request(method, path, headers=header, json={}).status_code == 403
        assert client.get("status").json()["own"] is None
        for host in ("localhost:9000", "127.0.0.1:9000", "[::1]:9000"):
            tunnel = {"Host": host, "Origin": f"http://{host}"}
            assert client.post("mark", headers=tunnel, json={"name": "a", "marked": True}).status_code == 200
        assert client.get("mask", params={"row": 4}).content == (out / "masks/004.png.png").read_bytes()
        for path in ("private.txt", "run.json", "pictures/..%2F..%2Fprivate.txt", "pictures/..%5Cindex.html"):
            assert client.get(path).status_code in (400, 404)
        for asked in ({"row": 5}, {"row": -1}, {"row": "../x"}, {"step": 0}, {"step": 10**9}, {"down": 1}):
            assert sheet(client, **asked).status_code == 400
        assert client.post("mark", content=b"[1").status_code == 400


def test_tiles_hold_every_pixel_of_an_image_and_of_a_plane(serve, tmp_path, out):
    image, frames = scene(0, (600, 700)), np.stack([scene(seed)[..., 0] for seed in (1, 2)])
    save(tmp_path / "in/a.png", image)
    tifffile.imwrite(tmp_path / "in/b.tif", frames, imagej=True, metadata={"axes": "TYX"})
    result = ifsce.open_run(run(tmp_path / "in", out))["a.png"]
    with client_of(serve(out)) as client:
        tiles = [[sheet(client, 1, down, across).json() for across in (0, 1)] for down in (0, 1)]
        plane = sheet(client, row=2).json()
        save(tmp_path / "in/a.png", scene(9))
        sheet(client, row=1)
        assert "changed" in sheet(client).text
    np.testing.assert_array_equal(np.vstack([np.hstack(list(map(photo_in, row))) for row in tiles]), image)
    labels, confidence = (
        np.block([[unpacked(tile[name]) for tile in row] for row in tiles])
        for name in ("labels", "confidence")
    )
    np.testing.assert_array_equal(labels, masks(out)["a.png"])
    np.testing.assert_allclose(confidence / 20, result.confidence, atol=0.026)
    np.testing.assert_array_equal(unpacked(plane["labels"]), list(masks(out).values())[2])
    assert np.corrcoef(photo_in(plane)[..., 0].ravel(), frames[1].ravel())[0, 1] > 0.99


@pytest.mark.parametrize(("levels", "has_preview"), [(1, True), (1, False), (2, False)])
def test_a_slide_is_drawn_by_window_in_little_memory(serve, tmp_path, out, monkeypatch, levels, has_preview):
    monkeypatch.setattr(headers, "LARGE", 500_000)
    monkeypatch.setattr(subjects, "_BLOCK", 300)
    image = painting(3, 3, noise=5, shape=(1501, 2603))[0]
    (tmp_path / "in").mkdir()
    with tifffile.TiffWriter(tmp_path / "in/slide.tif") as file:
        file.write(image, tile=(256, 256), subifds=levels - 1)
        if levels > 1:
            file.write(np.array(Image.fromarray(image).reduce(2)), tile=(256, 256), subfiletype=1)
    labels = tifffile.imread(run(tmp_path / "in", out) / "masks/slide.tif.tif")
    assert len(list(out.glob("report/pictures/*"))) == 2
    if not has_preview:
        shutil.rmtree(out / "store.zarr/runs/previews")
    with client_of(serve(out)) as client:
        corner = sheet(client, 1, 2, 5).json()
        tracemalloc.start()
        small = sheet(client, 8).json()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        view = client.get("pictures", params={"row": 0, "kind": "view"}).json()
    assert peak < image.nbytes / 2
    np.testing.assert_array_equal(photo_in(corner), image[1024:, 2560:])
    np.testing.assert_array_equal(unpacked(corner["labels"]), labels[1024:, 2560:])
    for found in (small, view):
        step = found["step"]
        assert np.abs(photo_in(found) - np.array(Image.fromarray(image).reduce(step), int)).mean() < 3
        assert (unpacked(found["labels"]) == labels[::step, ::step]).mean() > 0.98


def test_edits_keep_the_rest_of_the_file_and_never_write_over_another_s(serve, photos, out):
    file = run(photos, out, classes="collection", objects="class 1,3") / "palette.json"
    content = json.loads(file.read_text()) | {"note": "June"}
    content["classes"][1]["note"] = ["why"]
    file.write_text(json.dumps(content))
    before = classes_in(out)
    after = [before[0] | {"name": "soil", "ignore": True}, *before[1:]]
    with client_of(serve(out)) as client:

        def save_palette(before, after):
            return client.post("palette", json={"before": before, "after": after})

        with exclusive(Store(open_folder(out)), print):
            assert "A run is using" in save_palette(before, after).text
            assert client.get("status").json()["progress"]
            assert sheet(client).status_code == 200
        assert "1 to 200 characters" in save_palette(before, [before[0] | {"name": " "}, *before[1:]]).text
        assert save_palette(before, after[:2]).status_code == 400
        assert json.loads(file.read_text()) == content
        assert save_palette(before, after).status_code == 200
        assert save_palette(before, [before[0] | {"name": "rock"}, *before[1:]]).status_code == 409
        content["classes"][0] |= after[0]
        assert json.loads(file.read_text()) == content
        assert save_palette(after, [after[0], after[0], after[2] | {"name": "a, b"}]).status_code == 200
        assert "--objects soil,2 " in client.get("command").json()


def test_a_page_keeps_its_results_while_a_run_replaces_them(serve, photos, out, monkeypatch):
    old = masks(run(photos, out))["000.png"]
    with client_of(address := serve(out)) as first:
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):  # noqa: PT012
            patch.setattr("ifsce.flows.driver.Driver.segment", lambda self: 1 / 0)
            run(photos, out, k=2)
        np.testing.assert_array_equal(unpacked(sheet(first).json()["labels"]), old)
        with client_of(serve(out)) as unfinished:
            assert "has not finished" in unfinished.post("apply", json={}).text
        new = masks(run(photos, out, k=2))["000.png"]
        assert first.get("status").json()["run"] != first.params["run"]
        with client_of(address) as second:
            np.testing.assert_array_equal(unpacked(sheet(second).json()["labels"]), new)
        assert sheet(first).status_code == 409


def test_the_command_applies_to_all_of_very_many_inputs_and_to_no_others(serve, tmp_path, out):
    files = [save(tmp_path / f"in/{number:03}.png", scene(number % 2)) for number in range(203)]
    with client_of(serve(run(files[1:], out))) as client:
        command = client.get("command").json()
    assert (len(command) < 500, main(shlex.split(command)[1:])) == (True, 0)
    assert [row["path"] for row in table(out)] == [file.name for file in files[1:]]


def test_a_run_of_the_first_release_is_shown(serve, data, tmp_path):
    with tarfile.open(data / "released/format-1.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    (out,) = tmp_path.glob("**/named")
    with client_of(serve(out)) as client:
        classes_in_page = json.loads(client.get("").text.partition("const LIVE = ")[2].partition(";\n")[0])
        before = classes_in_page["classes"]
        after = [before[0] | {"color": "#010203"}, *before[1:]]
        assert client.post("palette", json={"before": before, "after": after}).status_code == 200
    assert classes_in(out) == after


@pytest.mark.skipif(os.name == "nt", reason="Ctrl+C cannot be sent to one process")
def test_the_command_prints_its_address_and_ends_quietly(photos, out, capsys):
    assert main(["review", str(out)]) == 2
    assert "There is no run" in capsys.readouterr().err
    words = [*COMMAND, "review", run(photos, out), "--port", "0"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = httpx.URL(server.stdout.readline().split()[-1])
            assert address.host == "127.0.0.1"
            assert main(["review", str(out), "--port", str(address.port)]) == 2
            with client_of(str(address)) as client:
                client.post("apply", json={})
                assert wait_for(lambda: client.get("status").json()["own"]["status"] == 0)
        finally:
            server.send_signal(signal.SIGINT)
        assert (server.communicate()[1], server.returncode) == ("", 0)
