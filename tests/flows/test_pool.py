import os
import shutil
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from functools import partial

import pytest

import ifsce
from ifsce.flows.workers.pool import Pool, Work
from ifsce.flows.workers.threads import on_threads
from ifsce.settings import RunSettings
from tests.flows.running import preload
from tests.scenes import collection, command, published


def double(numbers):
    if 5 in numbers:
        os._exit(1)
    return [2 * number for number in numbers]


def test_only_the_thing_that_kills_its_worker_is_blamed():
    work = Work("double", lambda numbers: partial(double, numbers), lambda number: [-number])
    with ExitStack() as resources:
        answers = Pool(RunSettings(workers=2), None, resources).map(
            work, [[0, 1], [2, 3], [4, 5], [6, 7]], slight=False
        )
        assert sorted(number for answer in answers for number in answer) == [-5, 0, 2, 4, 6, 8, 12, 14]


def test_an_error_on_one_thread_stops_the_others_and_those_to_come():
    running, finished, before = [], [], set(threading.enumerate())

    def job(number):
        if number == 0:
            while not running:
                time.sleep(0.01)
            raise OSError("full")
        running.append(number)
        for _ in range(3000):
            time.sleep(0.01)
        finished.append(number)

    with pytest.raises(OSError, match="full"):
        list(on_threads([partial(job, number) for number in range(8)], 2))
    assert not finished
    assert set(threading.enumerate()) <= before


def test_workers_that_cannot_start_are_an_error_and_no_hang(photos, out, tmp_path, monkeypatch):
    preload(
        "import os, sys\nif '--multiprocessing-fork' in sys.orig_argv: os._exit(3)", tmp_path, monkeypatch
    )
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ifsce.IfsceError, match="as soon as they start"):
        ifsce.run(photos, out, workers=1)


@pytest.mark.parametrize(
    ("count", "classes", "uses_dask"), [(9, "image", False), (520, "image", True), (520, "collection", False)]
)
def test_a_script_needs_no_main_guard_and_no_prefect(out, tmp_path, count, classes, uses_dask):
    photos, script = collection(tmp_path / "photos", count), tmp_path / "script.py"
    script.write_text(
        "import sys, ifsce\n"
        f"run = ifsce.run(*sys.argv[1:], k=3, classes={classes!r}, quiet=True)\n"
        "print(len(run), 'distributed' in sys.modules, 'prefect' in sys.modules)\n"
    )
    done = subprocess.run([sys.executable, script, photos, out], capture_output=True, text=True, cwd=tmp_path)
    assert (done.stdout, done.stderr) == (f"{count} {uses_dask} False\n", "")
    assert published(out) == published(
        ifsce.run(photos, tmp_path / "alone", k=3, classes=classes, workers=0).out
    )


def test_an_error_in_a_short_run_stops_it_with_one_sentence(photos, out):
    ifsce.run(photos, out, workers=0)
    shutil.rmtree(out / "store.zarr/members")
    (out / "store.zarr/members").touch()
    done = command("run", photos, "--out", out, "--quiet")
    assert (done.returncode, done.stderr.count("\n"), "Not a directory" in done.stderr) == (1, 1, True)
