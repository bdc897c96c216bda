"""Runs as real processes, which a test can disturb."""

import subprocess
from contextlib import contextmanager

import psutil

from tests.scenes import COMMAND, committed, wait_for

IMAGES = 40
OPTIONS = ("-k", "3", "--workers", "2", "--batch-size", "2")


@contextmanager
def started(photos, out, *options, env=None):
    arguments = [*COMMAND, "run", photos, "--out", out, *OPTIONS, *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(arguments, text=True, env=env, **pipes) as driver:
        try:
            yield driver
        finally:
            driver.kill()


@contextmanager
def under_way(photos, out, *options, env=None):
    """A run that has committed something, and its workers."""
    with started(photos, out, *options, env=env) as driver:
        wait_for(lambda: "ensemble" in committed(out))
        yield driver, psutil.Process(driver.pid).children(recursive=True)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
