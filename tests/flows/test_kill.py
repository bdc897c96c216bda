"""Runs that are stopped, with real processes and real signals."""

import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

import ifsce
from tests.scenes import COMMAND, collection, command, committed, computed, published, wait_for

IMAGES = 60
OPTIONS = ("-k", "3", "--workers", "2", "--batch-size", "2")


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return collection(tmp_path_factory.mktemp("photos"), IMAGES)


@pytest.fixture(scope="module")
def undisturbed(photos, tmp_path_factory):
    return published(ifsce.run(photos, tmp_path_factory.mktemp("out"), k=3, workers=0).out)


@contextmanager
def under_way(photos, out):
    """A run that has committed something, and its workers."""
    arguments = [*COMMAND, "run", photos, "--out", out, *OPTIONS]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as driver:
        try:
            wait_for(lambda: "ensemble" in committed(out))
            yield driver, psutil.Process(driver.pid).children(recursive=True)
        finally:
            driver.kill()


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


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


def test_a_killed_worker_is_replaced(photos, out, undisturbed):
    with under_way(photos, out) as (driver, workers):
        for worker in workers:
            worker.kill()
        driver.communicate(timeout=120)
    assert driver.returncode == 0
    assert published(out) == undisturbed


def test_a_live_run_shows_in_status_and_listens_on_loopback_alone(photos, out):
    with under_way(photos, out) as (driver, workers):
        processes = [psutil.Process(driver.pid), *workers]
        driver.send_signal(signal.SIGSTOP)
        sockets = [socket for process in processes for socket in process.net_connections()]
        assert {socket.laddr.ip for socket in sockets if socket.status == "LISTEN"} == {"127.0.0.1"}
        assert command("status", out).stdout.startswith("Running")
