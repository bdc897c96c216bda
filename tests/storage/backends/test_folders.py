"""What holds for every kind of folder."""

import io
import os
import pickle
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from ifsce.storage.backends.folders import CHUNK
from ifsce.storage.backends.ranges import in_blocks, seekable_file

NAMES = [
    "a b.png",
    "é/葉.png",
    "a+b&c=d?.png",
    "50%25/#1.png",
    "[1]/*~.png",
    "<'\">.png",
    " x /y .png",
    "a\\b",
]


def paths(entries):
    return sorted(entry.path for entry in entries)


def test_what_is_written_is_read_listed_and_removed(folder):
    stamps = {name: folder.replace(name, name.encode()) for name in NAMES}
    copy = pickle.loads(pickle.dumps(folder))
    assert {entry.path: entry.stamp for entry in copy.walk()} == stamps
    assert [entry.stamp for entry in copy.entries(NAMES)] == list(stamps.values())
    assert copy.each(copy.read, NAMES) == [name.encode() for name in NAMES]
    assert (copy / "50%25").read("#1.png") == b"50%25/#1.png"
    assert paths(copy.walk("[1]")) == ["[1]/*~.png"]
    copy.remove([*NAMES[1:], "never/there"])
    assert paths(folder.walk()) == NAMES[:1]
    assert not folder.is_folder("é")


def test_files_folders_and_nothing(folder):
    assert not folder.is_folder("")
    assert list(folder.walk()) == []
    folder.fill("ab", {"c/d": b"12", "empty": b""})
    assert [folder.is_folder(path) for path in ("", "ab", "ab/c", "a", "ab/c/d")] == [True] * 3 + [False] * 2
    assert [folder.entry(path) for path in ("", "ab", "a", "x" * 2000)] == [None] * 4
    assert (folder.entry("ab/c/d").size, folder.read("ab/empty")) == (2, b"")
    assert paths(folder.walk("ab")) == ["ab/c/d", "ab/empty"]
    assert list(folder.walk("a")) == []
    assert folder.read_if_present("ab/none") is None
    with pytest.raises(FileNotFoundError):
        next(folder.chunks("ab/none"))


def test_a_stamp_follows_the_content(folder):
    assert folder.replace("a", b"1") != folder.replace("a", b"22") == folder.entry("a").stamp


def test_a_walk_leaves_out_subfolders(folder):
    folder.fill("in", dict.fromkeys(["1", "M", "no/2", "no/deep/3", "yes/4", "yes/x/5", "yes/x/M/6"], b""))
    asked = []
    entries = folder.walk("in", lambda path: asked.append(path) or path != "in/no", mark="M")
    assert paths(entries) == ["in/1", "in/M", "in/yes/4"]
    assert "in/no/deep" not in asked


def test_one_creator_wins(folder):
    with ThreadPoolExecutor(8) as threads:
        won = list(threads.map(lambda n: folder.create("new/file", bytes([n])), range(8)))
    assert sum(won) == 1
    assert folder.read("new/file") == bytes([won.index(True)])
    assert paths(folder.walk()) == ["new/file"]


@pytest.mark.parametrize("size", [0, 5, 9 * CHUNK + 1])
def test_streams(folder, size):
    data = random.Random(0).randbytes(size)
    stamp = folder.replace("big", iter([data[:3], b"", data[3:]]))
    pieces = list(folder.chunks("big"))
    assert b"".join(pieces) == data
    assert all(len(piece) <= CHUNK for piece in pieces)
    assert folder.entry("big").stamp == stamp


@pytest.mark.parametrize("size", [0, 5, 3 * CHUNK + 1])
def test_an_open_file_reads_as_its_bytes_do(folder, size):
    chance = random.Random(size)
    folder.replace("a", data := chance.randbytes(size))
    twin = io.BytesIO(data)
    with folder.open("a") as file:
        assert file.seek(0, os.SEEK_END) == size
        for _ in range(60):
            start, count = chance.randrange(size + 3), chance.choice([-1, 0, 1, 9000, CHUNK // 5, CHUNK])
            assert file.seek(start) == twin.seek(start)
            assert (file.read(count), file.tell()) == (twin.read(count), twin.tell())
    assert file.closed
    with pytest.raises(FileNotFoundError):
        folder.open("none")


def test_short_reads_share_requests():
    asked = []
    data = random.Random(0).randbytes(4 * CHUNK)
    read = in_blocks(len(data), lambda start, stop: asked.append(stop - start) or data[start:stop])
    with seekable_file(len(data), read) as file:
        for step in range(100):  # as between a TIFF's directory and the values of its tags
            for start in (step * 100, 3 * CHUNK + step * 100):
                file.seek(start)
                assert file.read(12) == data[start : start + 12]
    assert len(asked) == 2
    assert sum(asked) < CHUNK


def test_a_failing_stream_or_guard_keeps_the_old_file(folder):
    calls = []

    def fail():
        calls.append(1)
        raise FileNotFoundError("ours")

    folder.replace("a", b"old")
    with pytest.raises(FileNotFoundError, match="ours"):
        folder.replace("a", (piece or fail() for piece in (b"new", b"")))
    with pytest.raises(FileNotFoundError, match="ours"):
        folder.replace("a", b"new", guard=fail)
    assert (len(calls), folder.read("a"), paths(folder.walk())) == (2, b"old", ["a"])


@pytest.mark.usefixtures("short_lease")
def test_a_lock_has_one_holder(folder):
    order, waits = [], threading.Event()

    def second():
        with pickle.loads(pickle.dumps(folder)).lock("runs/lock", waits.set):
            order.append("second")

    with ThreadPoolExecutor(1) as threads:
        with folder.lock("runs/lock", pytest.fail):
            rival = threads.submit(second)
            assert waits.wait(60)
            assert folder.is_locked("runs/lock")
            order.append("first")
        rival.result()
    assert order == ["first", "second"]
    assert not folder.is_locked("runs/lock")
    folder.replace("afterwards", b"")
