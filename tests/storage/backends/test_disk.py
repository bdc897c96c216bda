"""A disk that fails as network shares do."""

import errno
import os
import shutil

import pytest

from ifsce.storage.backends import disk, windows
from ifsce.storage.backends.disk import Disk
from ifsce.storage.backends.outages import OutageError


def fail(patch, owner, name, number, times, *, after=False):
    """Make a call fail some times, with `after` once it has taken effect."""
    real, left = getattr(owner, name), iter(range(times))

    def flaky(*arguments, **options):
        if next(left, None) is None:
            return real(*arguments, **options)
        if after:
            real(*arguments, **options)
        raise OSError(number, os.strerror(number))

    patch.setattr(owner, name, flaky)
    return left


@pytest.mark.usefixtures("quick_retries")
@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize("number", [errno.EIO, errno.ESTALE])
@pytest.mark.parametrize("call", ["fsync", "replace", "link", "unlink", "mkdir", "stat", "scandir", "read"])
def test_a_passing_error_is_retried(tmp_path, call, number, after):
    folder = Disk(str(tmp_path))
    call = "rename" if call == "link" and windows.IS_WINDOWS else call
    with pytest.MonkeyPatch.context() as patch:
        owner, name = (disk, "_read") if call == "read" else (os, call)
        left = fail(patch, owner, name, number, 1, after=after and call != "scandir")
        folder.fill("a", {"1": b"1", "gone": b""})
        folder.replace("b/2", b"2")
        folder.remove(["a/gone"])
        folder.create("c/3", b"3")
        found = {entry.path: folder.read(entry.path) for entry in folder.walk()}
    assert found == {"a/1": b"1", "b/2": b"2", "c/3": b"3"}
    assert not list(left)


@pytest.mark.usefixtures("impatient")
def test_a_share_that_stays_away_is_an_outage_and_not_an_empty_folder(tmp_path):
    folder = Disk(str(tmp_path))
    folder.replace("a/1", b"")
    for call, use in (("scandir", lambda: list(folder.walk())), ("stat", lambda: folder.is_folder("a"))):
        with pytest.MonkeyPatch.context() as patch:
            fail(patch, os, call, errno.EHOSTDOWN, 1000)
            with pytest.raises(OutageError, match=os.strerror(errno.EHOSTDOWN)):
                use()


def test_a_bad_sector_is_told_from_an_outage(tmp_path, monkeypatch, quick_retries, request):
    fail(monkeypatch, disk, "_read", errno.EIO, 1000)
    with pytest.raises(OSError, match="Input/output") as error:
        Disk(str(tmp_path)).read("a")
    assert not isinstance(error.value, OutageError)
    request.getfixturevalue("impatient")
    fail(monkeypatch, shutil, "disk_usage", errno.EIO, 1000)
    with pytest.raises(OutageError):
        Disk(str(tmp_path)).read("a")


def test_a_partial_file_that_is_swept_away_is_written_and_guarded_again(tmp_path):
    seen = []

    def guard():
        seen.extend(tmp_path.iterdir())
        seen[0].unlink(missing_ok=True)

    Disk(str(tmp_path)).replace("a", b"1", guard=guard)
    assert [disk.is_partial(path.name) for path in seen] == [True, True]
    assert (tmp_path / "a").read_bytes() == b"1"


@pytest.mark.parametrize("write", [Disk.replace, Disk.create])
def test_a_durable_file_is_synced_with_every_folder_made_for_it(tmp_path, monkeypatch, write):
    synced = set()
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.add(os.fstat(descriptor).st_ino))
    write(Disk(f"{tmp_path}/new"), "a/b/file", b"1")
    paths = [tmp_path / "new/a/b/file"] if windows.IS_WINDOWS else [tmp_path, *tmp_path.rglob("*")]
    assert synced == {path.stat().st_ino for path in paths}


def test_a_failed_write_names_its_target(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(NotADirectoryError) as error:
        Disk(str(tmp_path)).replace("file/a", b"")
    assert error.value.filename.startswith(f"{tmp_path}/file")
    assert not disk.is_partial(error.value.filename)
    with pytest.raises(IsADirectoryError):
        Disk(str(tmp_path)).read("")
