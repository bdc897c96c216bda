"""The disks of Windows and macOS, and the cards and shares that their users write to."""

import errno
import os
import sys
import threading
import time
from types import SimpleNamespace

import pytest

import ifsce
from ifsce.cli.main import main
from ifsce.storage.backends import durable_writes, windows
from ifsce.storage.backends.disk import Disk
from ifsce.storage.backends.folders import InUseError
from ifsce.storage.backends.locations import open_folder
from tests.desktops import held_open
from tests.scenes import computed, published

CHANGES = {
    "replace": lambda folder: folder.replace("a", b"new"),
    "remove": lambda folder: folder.remove(["a"]),
}


def refuse(error):
    def refused(*_):
        raise error

    return refused


@pytest.mark.parametrize("change", CHANGES)
def test_a_reader_that_lets_go_is_waited_for(tmp_path, change):
    (folder := open_folder(tmp_path)).replace("a", b"old")
    with held_open(tmp_path / "a") as file:
        threading.Timer(0.2, file.close).start()
        CHANGES[change](folder)
        assert file.closed
    assert folder.read_if_present("a") == {"replace": b"new", "remove": None}[change]


@pytest.mark.usefixtures("quick_retries")
@pytest.mark.parametrize("change", CHANGES)
def test_a_file_that_stays_open_is_named_and_left_whole(tmp_path, change):
    (folder := open_folder(tmp_path)).replace("a", b"old")
    with held_open(tmp_path / "a"), pytest.raises(InUseError, match="open in another program") as error:
        CHANGES[change](folder)
    assert error.value.filename == folder.locate("a")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"a": b"old"}


def test_a_share_that_windows_loses_for_a_moment_is_waited_for(tmp_path, monkeypatch):
    lost = OSError(errno.EINVAL, "The specified network name is no longer available")
    lost.winerror = 64
    calls = iter([refuse(lost), os.replace])
    monkeypatch.setattr(os, "replace", lambda *paths: next(calls)(*paths))
    open_folder(tmp_path).replace("a", b"1")
    assert (tmp_path / "a").read_bytes() == b"1"


def test_a_stamp_sees_a_change_that_keeps_the_size_and_the_time(tmp_path):
    folder, path = open_folder(tmp_path), tmp_path / "a"
    path.write_bytes(b"1")
    os.utime(path, (1e9, 1e9))
    (before,) = folder.walk()
    time.sleep(0.05)
    path.write_bytes(b"2")
    os.utime(path, (1e9, 1e9))
    (after,) = folder.walk()
    assert before.stamp != after.stamp == folder.entry("a").stamp
    assert not after.settled


def test_where_there_is_no_change_time_a_new_file_is_not_settled(tmp_path, monkeypatch):
    monkeypatch.setattr(windows, "IS_WINDOWS", True)
    monkeypatch.setattr(windows, "change_time", lambda path: 0)
    for name in "new", "old":
        (tmp_path / name).touch()
    os.utime(tmp_path / "old", (1e9, 1e9))
    assert {entry.path: entry.settled for entry in open_folder(tmp_path).walk()} == {
        "new": False,
        "old": True,
    }


def test_a_path_may_be_longer_than_windows_allows(tmp_path):
    folder, name = open_folder(tmp_path), "/".join(["x" * 99] * 4)
    assert folder.replace(name, b"1") == next(folder.walk()).stamp
    assert folder.read(name) == b"1"
    folder.remove([name])
    assert not list(tmp_path.iterdir())
    assert windows.unlimited(f"C:/{name}") == rf"\\?\C:\{name}".replace("/", "\\")
    assert windows.unlimited(f"//host/share/{name}") == rf"\\?\UNC\host\share\{name}".replace("/", "\\")


@pytest.mark.skipif(windows.IS_WINDOWS, reason="there, no file is linked")
@pytest.mark.parametrize("number", [errno.ENOTSUP, errno.EOPNOTSUPP, errno.EPERM, errno.EACCES])
def test_a_disk_without_links_or_syncing_serves(tmp_path, monkeypatch, number):
    monkeypatch.setattr(os, "link", refuse(OSError(number, "no links")))
    monkeypatch.setattr(os, "fsync", refuse(OSError(errno.ENOTSUP, "no syncing")))
    folder = Disk(str(tmp_path))
    assert [folder.create("a/b", data) for data in (b"1", b"2")] == [True, False]
    assert {entry.path: folder.read(entry.path) for entry in folder.walk()} == {"a/b": b"1"}


@pytest.mark.skipif(windows.IS_WINDOWS, reason="there, no folder is synced")
def test_macos_empties_the_drives_cache_before_and_after_a_rename(tmp_path, monkeypatch):
    calls = []
    fcntl = SimpleNamespace(F_FULLFSYNC="flush", fcntl=lambda _, command: calls.append(command))
    monkeypatch.setitem(sys.modules, "fcntl", fcntl)
    monkeypatch.setattr(durable_writes, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(os, "fsync", lambda _: calls.append("sync"))
    Disk(str(tmp_path)).replace("a/b", b"1", guard=lambda: calls.append("rename"))
    assert calls == ["sync", "flush", "rename", "sync", "sync", "flush"]


def test_the_files_that_desktops_leave_in_every_folder_change_nothing(photos, out, tmp_path):
    before = published(ifsce.run(photos, out, k=3, workers=0).out)
    for path in [*out.rglob("*"), *photos.iterdir()]:
        path.with_name(f"._{path.name}").write_bytes(b"\0\5\26\7")  # as macOS does on exFAT and SMB
        for name in ".DS_Store", "Thumbs.db", "desktop.ini":
            path.with_name(name).write_bytes(b"\0")
    assert main(["verify", str(out)]) == 0
    assert not ifsce.run(photos, out, k=3, workers=0).failures
    assert not any(computed(out).values())
    assert before.items() <= published(out).items()
    assert not (out / "replaced").exists()
    assert main(["clean", str(out)]) == main(["verify", str(out)]) == 0
