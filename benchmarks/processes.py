"""The time and memory of a command, from its start to its exit, and the time of a call."""

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import NamedTuple

import psutil

IFSCE = (sys.executable, "-m", "ifsce")
_ENVIRONMENT = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


class Cost(NamedTuple):
    seconds: float
    cpu: float  # of the command and, as last sampled, of its children
    megabytes: float  # the most that they held at once, sampled
    own_cpu: float  # of the command alone
    own_megabytes: float
    output: str


def seconds(function, *arguments, **keywords):
    """The CPU time of a call in this process."""
    start = time.process_time()
    function(*arguments, **keywords)
    return time.process_time() - start


def cost(*arguments):
    start, ended, peaks = time.perf_counter(), threading.Event(), {"all": 0, "own": 0}
    child = subprocess.Popen(
        list(map(str, arguments)), stdout=subprocess.PIPE, text=True, env=os.environ | _ENVIRONMENT
    )
    process = psutil.Process(child.pid)

    children = {}  # CPU seconds by process; workers are killed, so the system does not add theirs up

    def sample():
        while not ended.wait(0.02 if time.perf_counter() - start < 0.5 else 0.2):
            with suppress(psutil.Error):
                own, *others = (each.memory_info().rss for each in (process, *process.children(True)))
                children.update((each.pid, sum(each.cpu_times()[:2])) for each in process.children(True))
                peaks.update(all=max(peaks["all"], own + sum(others)), own=max(peaks["own"], own))

    threading.Thread(target=sample, daemon=True).start()
    with child:
        output = child.stdout.read()
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)  # its times can be read until it is reaped
        seconds, times = time.perf_counter() - start, process.cpu_times()
    ended.set()
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, arguments, output)
    return Cost(
        seconds,
        sum(times[:2]) + sum(children.values()),
        peaks["all"] / 1e6,
        sum(times[:2]),
        peaks["own"] / 1e6,
        output,
    )
