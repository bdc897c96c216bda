"""Runs that are stopped, with real processes and real signals."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import ifsce
from tests.flows.running import IMAGES, OPTIONS, is_gone, started, under_way
from tests.scenes import COMMAND, command, committed, computed, published, table, wait_for


@pytest.fixture
def photos(many):
    return many


def fatal(condition, folder, stop=signal.SIGKILL):
    """An environment in which a worker is stopped when an audit `event` and `arguments` meet a condition."""
    (folder / "sitecustomize.py").write_text(
        "import os, sys\n"
        "def crash(event, arguments):\n"
        f"    if {condition}:\n"
        f"        os.kill(os.getpid(), {stop})\n"
        "if 'ifsce.flows.workers.worker' in sys.orig_argv:\n"
        "    sys.addaudithook(crash)\n"
        "os.register_at_fork(after_in_child=lambda: sys.addaudithook(crash))\n"
    )
    return os.environ | {"PYTHONPATH": os.pathsep.join([str(folder), *sys.path])}


@pytest.mark.parametrize("start", ["fresh", "changed"])
def test_kill_at_every_write(tmp_path, start):
    program = [sys.executable, "-m", "tests.flows.kill_at_every_write", tmp_path, start]
    done = subprocess.run(program, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) > 100


@pytest.mark.parametrize(("stop", "exit_status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_stopped_driver_leaves_no_process_and_resumes(photos, out, undisturbed, stop, exit_status):
    with under_way(photos, out) as (driver, workers):
        driver.send_signal(stop)
        _, errors = driver.communicate(timeout=60)
    assert (driver.returncode, len(workers)) == (exit_status, 2)
    assert "Traceback" not in errors
    wait_for(lambda: all(map(is_gone, workers)))
    assert "Stopped" in command("status", out).stdout
    kept = len(committed(out)["ensemble"])
    assert len(ifsce.open_run(out)) == kept
    assert command("run", photos, "--out", out, *OPTIONS).returncode == 0
    assert computed(out)["ensemble"] == IMAGES - kept
    assert published(out) == undisturbed


@pytest.mark.parametrize(("stop", "exit_status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_short_run_that_is_stopped_takes_its_frozen_workers_along(photos, out, tmp_path, stop, exit_status):
    env = fatal("event == 'os.link'", tmp_path, signal.SIGSTOP)
    with started(photos, out, "--workers", "auto", "--batch-size", "8", env=env) as driver:
        family = psutil.Process(driver.pid).children
        frozen = wait_for(lambda: [each for each in family() if each.status() == psutil.STATUS_STOPPED])
        driver.send_signal(stop)
        _, errors = driver.communicate(timeout=60)
    assert (driver.returncode, "Traceback" in errors) == (exit_status, False)
    wait_for(lambda: all(map(is_gone, frozen)))


def test_a_killed_worker_is_replaced(photos, out, undisturbed):
    with under_way(photos, out) as (driver, workers):
        for worker in workers:
            worker.kill()
        driver.communicate(timeout=120)
    assert driver.returncode == 0
    assert published(out) == undisturbed


def test_a_worker_killed_while_it_writes_a_mask_leaves_nothing_of_it(photos, out, undisturbed, tmp_path):
    (life := tmp_path / "life").touch()
    renames = "event == 'os.rename' and arguments[1].endswith('/007.png.png')"
    env = fatal(f"{renames} and os.path.exists({str(life)!r}) and not os.unlink({str(life)!r})", tmp_path)
    assert command("run", photos, "--out", out, *OPTIONS, env=env).returncode == 0
    assert not life.exists()
    assert published(out) == undisturbed


def test_a_live_run_shows_in_status_and_listens_on_loopback_alone(photos, out):
    with under_way(photos, out) as (driver, workers):
        processes = [psutil.Process(driver.pid), *workers]
        driver.send_signal(signal.SIGSTOP)
        sockets = [socket for process in processes for socket in process.net_connections()]
        assert {socket.laddr.ip for socket in sockets if socket.status == "LISTEN"} == {"127.0.0.1"}
        assert command("status", out).stdout.startswith("Running")


def test_a_frozen_worker_that_wakes_changes_nothing(photos, out, undisturbed):
    with under_way(photos, out) as (driver, (frozen, _)):
        frozen.suspend()
        so_far = len(committed(out)["ensemble"])
        wait_for(lambda: len(committed(out)["ensemble"]) > so_far + 4)
        frozen.resume()
        driver.communicate(timeout=120)
    assert driver.returncode == 0
    assert published(out) == undisturbed


def test_a_worker_that_stays_frozen_is_replaced(photos, out, undisturbed):
    impatient = os.environ | {"DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL": "5s"}
    with under_way(photos, out, "--workers", "1", env=impatient) as (driver, (frozen,)):
        frozen.suspend()
        driver.communicate(timeout=120)
    assert (driver.returncode, is_gone(frozen)) == (0, True)
    assert published(out) == undisturbed


def test_a_second_run_waits_for_the_first_and_leaves_only_its_own_masks(photos, out, undisturbed):
    with under_way(photos, out, "-k", "2", "--workers", "0") as (first, _):
        first.send_signal(signal.SIGSTOP)
        with started(photos, out, "--workers", "0") as second:
            assert "Another run" in second.stderr.readline()
            first.send_signal(signal.SIGCONT)
            second.communicate(timeout=120)
        assert (first.wait(), second.returncode) == (0, 0)
    assert published(out) == undisturbed


@pytest.mark.parametrize("workers", ["1", "auto"])
def test_an_image_that_crashes_its_worker_fails_alone(photos, out, undisturbed, tmp_path, workers):
    env = fatal("event == 'open' and str(arguments[0]).endswith('/007.png')", tmp_path)
    done = command("run", photos, "--out", out, "-k", 3, "--workers", workers, "--batch-size", 8, env=env)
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
