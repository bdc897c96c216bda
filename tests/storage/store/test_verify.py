import errno
import io
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
from PIL import Image

import ifsce
from ifsce.storage.backends import disk
from ifsce.storage.backends.disk import Disk
from ifsce.storage.store.checksums import seal
from ifsce.storage.store.commits import Store
from ifsce.storage.store.heartbeat import Heartbeat, exclusive
from ifsce.storage.store.verify import _is_whole_png, verify
from tests.scenes import collection
from tests.storage.upkeep import call, computed, contents, published, run

HARMS = {
    "delete": lambda data: None,
    "cut": lambda data: data[: len(data) // 2],
    "flip": lambda data: data[:-20] + bytes([data[-20] ^ 4]) + data[-19:],
}
MASK = "masks/001.png.png"
REAL_STAMP = disk._stamp
# What is damaged, and what the next run must compute.
TARGETS = {
    "store.zarr/histogram/*/data/*/index/c.0": {"histogram": 2},
    "store.zarr/ensemble/*/done/[!z]*.json": {"ensemble": 2},
    "store.zarr/runs/catalog.json": {},
    "store.zarr/runs/catalog/*.json": {},
    "store.zarr/runs/documents.json": {},
    "store.zarr/zarr.json": {},
    MASK: {},
    "areas.csv": {},
}


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return collection(tmp_path_factory.mktemp("photos"), 4)


@pytest.fixture(scope="module", autouse=True)
def _silent_damage():
    """Rot does not change a file's stamp, so a run cannot see it by itself."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(disk, "_stamp", lambda *_: "unchanged")
        yield


@pytest.fixture(scope="module")
def sound(photos, tmp_path_factory):
    return Disk(run(photos, tmp_path_factory.mktemp("sound")).out)


@pytest.fixture
def out(sound, tmp_path):
    return Disk(str(shutil.copytree(sound.location, tmp_path / "out")))


def harm(out, pattern, how):
    path, data = next(iter(contents(out, pattern).items()))
    if (left := HARMS[how](data)) is None:
        out.remove([path])
    else:
        out.replace(path, left)
    return path


def test_a_sound_run_is_read_whole_and_not_touched(out, capsys):
    before = contents(out)
    verdict = verify(out, pytest.fail, lambda share: None)
    hashed = contents(out, "store.zarr/*.json", "*/c.0", "masks/*", "*.csv", "run.json", "report/*")
    assert (verdict.files, verdict.size) == (len(hashed), sum(map(len, hashed.values())))
    status, said = call("verify", out, capsys)
    assert (status, "all is sound" in said) == (0, True)
    assert contents(out) == before


@pytest.mark.parametrize("how", HARMS)
@pytest.mark.parametrize("target", TARGETS)
def test_damage_is_named_and_exactly_that_is_redone(photos, sound, out, capsys, target, how):
    path = harm(out, target, how)
    status, said = call("verify", out, capsys)
    assert (status, "1 fault." in said) == (1, True)
    is_nameless = how == "delete" and path.endswith(".json") and "*" in target
    assert (path.rpartition("/")[0] if is_nameless else path) in said
    assert computed(run(photos, out)) == TARGETS[target]
    assert published(out) == published(sound)
    assert call("verify", out, capsys)[0] == 0


@pytest.mark.parametrize("how", HARMS)
@pytest.mark.parametrize(
    "target", ["*/histogram/*/index/c.0", "*/ensemble/*-*/zarr.json", "*/done/[!z]*", "*/catalog/*"]
)
def test_without_verify_a_run_publishes_nothing_wrong(photos, sound, out, target, how):
    harm(out, target, how)
    with suppress(ifsce.StoreError):
        for path, result in ifsce.open_run(out.location).items():
            np.testing.assert_array_equal(result.labels, ifsce.open_run(sound.location)[path].labels)
    out.remove(contents(out, "masks/*", "*.csv"))
    run(photos, out)
    assert published(out) == published(sound)


@pytest.mark.parametrize("how", HARMS)
def test_a_run_redoes_a_mask_or_table_that_was_written_to(photos, sound, out, monkeypatch, how):
    monkeypatch.setattr(disk, "_stamp", REAL_STAMP)
    run(photos, out)
    harm(out, MASK, how)
    harm(out, "images.csv", how)
    assert computed(run(photos, out)) == {}
    assert published(out) == published(sound)


def test_every_bit_of_a_mask_counts(out):
    mask = out.read(MASK)
    assert _is_whole_png(mask)
    for at in range(len(mask)):
        assert not _is_whole_png(mask[:at])
        assert not _is_whole_png(mask[:at] + bytes([mask[at] ^ 1 << at % 8]) + mask[at + 1 :])


def test_edited_masks_and_files_of_others_are_no_damage(out, capsys):
    Image.new("L", (36, 24), 1).save(edit := io.BytesIO(), "PNG")
    out.replace(MASK, edit.getvalue())
    out.fill("store.zarr", {"runs/notes.json": b"{}", "notes/done/a.json": b"{"})
    out.replace("masks/mine.png", b"no image")
    before = contents(out)
    status, said = call("verify", out, capsys)
    assert (status, "left alone: 1 mask." in said) == (0, True)
    assert contents(out) == before


def test_a_damaged_mask_is_kept_and_is_found_without_a_catalog(photos, sound, out, capsys):
    damaged = out.read(harm(out, MASK, "flip"))
    harm(out, "store.zarr/runs/catalog.json", "flip")
    assert "2 faults" in call("verify", out, capsys)[1]
    run(photos, out)
    assert published(out) == published(sound)
    assert list(contents(out, "replaced/*").values()) == [damaged]


@pytest.mark.parametrize("target", ["report/index.html", "report/pictures/*"])
def test_a_damaged_report_is_made_again(photos, out, capsys, target):
    path = harm(out, target, "flip")
    assert f"{path} is damaged" in call("verify", out, capsys)[1]
    run(photos, out)
    assert len(contents(out, "report/*")) == 3
    assert call("verify", out, capsys)[0] == 0


def test_any_sealed_record_is_checked(out, capsys):
    out.replace("store.zarr/runs/other.json", seal([1, 2]).replace(b"2]", b"3]"))
    assert "runs/other.json is damaged" in call("verify", out, capsys)[1]


def test_a_file_that_the_disk_cannot_read_is_damaged(out, capsys, monkeypatch, quick_retries):
    read = disk._read

    def failing(target):
        if target.endswith((MASK, "index/c.0")):
            raise OSError(errno.EIO, "Input/output error")
        return read(target)

    monkeypatch.setattr(disk, "_read", failing)
    assert "3 faults" in call("verify", out, capsys)[1]
    assert not contents(out, MASK, "*/histogram/*/done/[!z]*")


def test_what_a_live_run_puts_right_is_no_damage(out):
    store, waits, mask = Store(out), threading.Event(), out.read(MASK)
    with ThreadPoolExecutor(1) as threads:
        with exclusive(store, pytest.fail):
            assert not verify(out, pytest.fail, lambda share: None).damage
            harm(out, MASK, "cut")
            verdict = threads.submit(verify, out, waits.set, lambda share: None)
            assert waits.wait(60)
            out.replace(MASK, mask)
        assert not verdict.result().damage
    assert out.read(MASK) == mask


def test_an_unfinished_run_may_lack_files(out, capsys):
    Heartbeat("now", "segment").save(Store(out))
    out.remove([MASK, "areas.csv", *contents(out, "*/ensemble/*/done/[!z]*")])
    assert call("verify", out, capsys)[0] == 0


def test_damage_in_a_read_only_folder_is_still_named(out, capsys, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    harm(out, MASK, "flip")
    monkeypatch.setattr(Disk, "lock", refuse)
    status, said = call("verify", out, capsys)
    assert (status, MASK in said, "cannot be written" in said) == (1, True, True)


@pytest.mark.parametrize("name", ["verify", "clean"])
@pytest.mark.parametrize("root", [None, b'{"zarr_format": 3}', b'{"attributes": {"ifsce_format": 99}}'])
def test_a_folder_that_is_not_ours_to_check_is_refused(tmp_path, capsys, name, root):
    other = Disk(str(tmp_path))
    if root:
        other.replace("store.zarr/zarr.json", root)
    before = contents(other)
    assert call(name, other, capsys)[0] == 2
    assert contents(other) == before
