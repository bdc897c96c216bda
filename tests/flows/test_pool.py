import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from functools import partial

import pytest

import ifsce
from ifsce.flows.workers import lifeline
from ifsce.flows.workers.pool import Pool, Work
from ifsce.settings import RunSettings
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


def test_workers_that_cannot_start_are_an_error_and_no_hang(photos, out, monkeypatch):
    spawn = lifeline.spawn
    monkeypatch.setattr(lifeline, "spawn", lambda module, env: spawn("no_such_module", env=env))
    with pytest.raises(ifsce.IfsceError, match="as soon as they start"):
        ifsce.run(photos, out, workers=1)


@pytest.mark.parametrize(
    ("prelude", "batch_size", "uses_dask"),
    [("", 2, False), ("", 1, True), ("threading.Timer(0, threading.main_thread().join).start()", 2, True)],
    ids=["short", "long", "short, beside a thread"],
)
def test_a_script_needs_no_main_guard_and_no_prefect(out, tmp_path, prelude, batch_size, uses_dask):
    photos, script = collection(tmp_path / "photos", 9), tmp_path / "script.py"
    script.write_text(
        f"import sys, threading, ifsce\n{prelude}\n"
        f"run = ifsce.run(*sys.argv[1:], k=3, batch_size={batch_size}, quiet=True)\n"
        "print(len(run), 'distributed' in sys.modules, 'prefect' in sys.modules)\n"
    )
    done = subprocess.run([sys.executable, script, photos, out], capture_output=True, text=True, cwd=tmp_path)
    assert (done.stdout, done.stderr) == (f"9 {uses_dask} False\n", "")
    assert published(out) == published(ifsce.run(photos, tmp_path / "alone", k=3, workers=0).out)


def test_an_error_in_a_short_run_stops_it_with_one_sentence(photos, out):
    ifsce.run(photos, out, k=2, workers=0)
    shutil.rmtree(out / "store.zarr/members")
    (out / "store.zarr/members").touch()
    done = command("run", photos, "--out", out, "--quiet")
    assert (done.returncode, done.stderr.count("\n"), "Not a directory" in done.stderr) == (1, 1, True)
