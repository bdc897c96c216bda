"""Runs as real processes, which a test can disturb."""

import os
import subprocess
import sys
from contextlib import contextmanager

import psutil

from tests.scenes import COMMAND, wait_for

IMAGES = 40
OPTIONS = ("-k", "3", "--workers", "2", "--batch-size", "2")

_GATE = """
import os, sys, time

def wait(event, arguments):
    is_mask = event == "os.rename" and "/masks/" in str(arguments[1]).replace(os.sep, "/")
    if is_mask and os.path.exists({gate!r}):
        open({gate!r} + f".{{os.getpid()}}", "w").close()
        while os.path.exists({gate!r}):
            time.sleep(0.01)

sys.addaudithook(wait)
"""


def preload(code, folder, patch):
    """Have every Python process that starts from now on run this first."""
    (folder / "sitecustomize.py").write_text(code)
    patch.setenv("PYTHONPATH", os.pathsep.join([str(folder), *sys.path]))


class Gate:
    """Until it is opened, a new process waits at the worst moment: as it is about to put a mask in place."""

    def __init__(self, folder, patch):
        self._file = folder / "gate"
        self._file.touch()
        preload(_GATE.format(gate=str(self._file)), folder, patch)

    def waiting(self, count):
        """The processes at the gate, once there are so many. Each has committed a batch."""
        wait_for(lambda: len(list(self._file.parent.glob("gate.*"))) >= count)
        return [psutil.Process(int(path.suffix[1:])) for path in self._file.parent.glob("gate.*")]

    def open(self):
        self._file.unlink()


@contextmanager
def started(photos, out, *options, env=None):
    arguments = [*COMMAND, "run", photos, "--out", out, *OPTIONS, *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(arguments, text=True, env=env, **pipes) as driver:
        try:
            yield driver
        finally:
            driver.kill()


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
