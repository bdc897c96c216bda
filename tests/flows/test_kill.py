"""Runs that are stopped, with real processes and real signals."""

import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import psutil
import pytest

import ifsce
from tests.flows.running import IMAGES, OPTIONS, is_gone, preload, started
from tests.scenes import COMMAND, command, committed, computed, published, table, wait_for

POSIX = pytest.mark.skipif(os.name != "posix", reason="Windows cannot fork, or send one process Ctrl-C")
SHORT = ("--workers", "auto", "--batch-size", "8")  # five batches


@pytest.fixture
def photos(many):
    return many


@POSIX
@pytest.mark.parametrize("start", ["fresh", "changed"])
def test_kill_at_every_write(tmp_path, start):
    program = [sys.executable, "-m", "tests.flows.kill_at_every_write", tmp_path, start]
    done = subprocess.run(program, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) > 100


@pytest.mark.parametrize("stop", ["kill", pytest.param("Ctrl-C", marks=POSIX)])
@pytest.mark.parametrize("options", [(), SHORT], ids=["cluster", "threads"])
def test_a_stopped_driver_leaves_no_process(photos, out, undisturbed, gate, options, stop):
    with started(photos, out, *options) as driver:
        busy, *_ = gate.waiting(1)
        workers = psutil.Process(driver.pid).children(recursive=True)
        if not options:  # even a frozen worker ends with its driver
            busy.suspend()
        driver.kill() if stop == "kill" else driver.send_signal(signal.SIGINT)
        _, errors = driver.communicate(timeout=60)
    assert (driver.returncode == 130, "Traceback" in errors, "Warning" in errors) == (
        stop != "kill",
        False,
        False,
    )
    wait_for(lambda: all(map(is_gone, workers)))
    assert "Stopped" in command("status", out).stdout
    kept = len(committed(out)["ensemble"])
    assert len(ifsce.open_run(out)) == kept
    ifsce.run(photos, out, k=3, workers=0)
    assert computed(out)["ensemble"] == IMAGES - kept
    assert published(out) == undisturbed


def test_killed_workers_are_replaced_and_leave_nothing_behind(photos, out, undisturbed, gate):
    with started(photos, out) as driver:
        for worker in gate.waiting(2):
            worker.kill()
        gate.open()
        driver.communicate(timeout=120)
    assert driver.returncode == 0
    assert published(out) == undisturbed


def test_a_live_run_shows_in_status_and_listens_on_loopback_alone(photos, out, gate):
    with started(photos, out) as driver:
        gate.waiting(2)
        processes = [psutil.Process(driver.pid), *psutil.Process(driver.pid).children(recursive=True)]
        sockets = [socket for process in processes for socket in process.net_connections()]
        assert {socket.laddr.ip for socket in sockets if socket.status == "LISTEN"} == {"127.0.0.1"}
        assert command("status", out).stdout.startswith("Running")


def test_a_frozen_worker_that_wakes_changes_nothing(photos, out, undisturbed, gate):
    with started(photos, out) as driver:
        frozen, _ = gate.waiting(2)
        frozen.suspend()
        gate.open()
        wait_for(lambda: len(committed(out)["ensemble"]) > IMAGES / 2)
        frozen.resume()
        driver.communicate(timeout=120)
    assert driver.returncode == 0
    assert published(out) == undisturbed


def test_a_worker_that_stays_frozen_is_replaced(photos, out, undisturbed, gate):
    impatient = os.environ | {"DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL": "5s"}
    with started(photos, out, "--workers", "1", env=impatient) as driver:
        (frozen,) = gate.waiting(1)
        frozen.suspend()
        gate.open()
        driver.communicate(timeout=120)
    assert (driver.returncode, is_gone(frozen)) == (0, True)
    assert published(out) == undisturbed


def test_a_second_run_waits_for_the_first_and_leaves_only_its_own_masks(photos, out, undisturbed, gate):
    with started(photos, out, "-k", "2", "--workers", "0") as first:
        gate.waiting(1)
        with started(photos, out, "--workers", "0") as second:
            assert "Another run" in second.stderr.readline()
            gate.open()
            second.communicate(timeout=120)
        assert (first.wait(), second.returncode) == (0, 0)
    assert published(out) == undisturbed


CRASH = """
import os, sys

def crash(event, arguments):
    if event == "open" and str(arguments[0]).endswith("/007.png"):
        os.kill(os.getpid(), 9)

if {everywhere} or "--multiprocessing-fork" in sys.orig_argv:
    sys.addaudithook(crash)
"""


@pytest.mark.parametrize("workers", ["1", "auto"])
def test_an_image_that_crashes_its_worker_fails_alone(
    photos, out, undisturbed, tmp_path, monkeypatch, workers
):
    preload(CRASH.format(everywhere=workers == "auto"), tmp_path, monkeypatch)
    run = partial(command, "run", photos, "--out", out, "-k", 3, "--workers", workers, "--batch-size", 8)
    if workers == "auto":  # short work is on threads, until a crash has shown that it must not be
        assert run().returncode not in (0, 1)
        assert run().returncode == 1
    done = run()
    (failed,) = (row for row in table(out) if row["status"] != "ok")
    assert (done.returncode, failed["path"]) == (1, "007.png")
    assert "crashes its worker" in failed["reason"]
    painted = {name: data for name, data in published(out).items() if name.startswith("masks/")}
    assert len(painted) == IMAGES - 1
    assert painted.items() < undisturbed.items()


def test_a_full_disk_stops_the_run_and_loses_nothing(photos, out, undisturbed, tmp_path):
    (small := tmp_path / "small").mkdir()
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = 'mount -t tmpfs -o size=1m none "$SMALL"'
    env = os.environ | {"SMALL": str(small), "KEPT": str(out)}
    if sys.platform != "linux" or subprocess.run([*private, mount], env=env).returncode:
        pytest.skip("a small file system cannot be mounted here")
    script = f'{mount}; "$@"; status=$?; cp -r "$SMALL/out" "$KEPT"; exit $status'
    run = [*COMMAND, "run", photos, "--out", small / "out", *OPTIONS, "--quiet"]
    done = subprocess.run([*private, script, "sh", *run], env=env, capture_output=True, text=True)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, "No space left" in line) == (1, True)
    kept = len(committed(out)["histogram"])
    assert 0 < kept < IMAGES
    ifsce.run(photos, out, k=3, workers=0)
    assert computed(out)["histogram"] == IMAGES - kept
    assert published(out) == undisturbed
