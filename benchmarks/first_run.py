"""How long the first default run takes, when no kernel is compiled yet, and then the second.

python -m benchmarks.first_run FOLDER
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import psutil


def timed(images, out, cache):
    """The seconds on the clock, and those of processor time in each process."""
    command = [sys.executable, "-m", "ifsce", "run", images, "--out", out, "--quiet"]
    start, used = time.monotonic(), {}
    run = psutil.Popen(command, env=os.environ | {"NUMBA_CACHE_DIR": cache}, stdout=subprocess.DEVNULL)
    while run.poll() is None:
        with suppress(psutil.Error):
            used |= {each.pid: sum(each.cpu_times()[:2]) for each in (run, *run.children())}
        time.sleep(0.05)
    assert run.returncode == 0
    return time.monotonic() - start, list(used.values())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for name in "first", "second":
            seconds, used = timed(sys.argv[1], f"{folder}/{name}", f"{folder}/kernels")
            print(
                f"{name} run: {seconds:.1f} s; processor time {' + '.join(f'{each:.1f}' for each in used)} s"
            )
