import subprocess
import sys


def test_the_bar_leaves_multiprocessing_alone():
    """A semaphore would settle the user's start method, and be reported as leaked after a kill."""
    script = """
import multiprocessing, sys
from ifsce.flows.progress import Progress

sys.stderr.isatty = lambda: True
with Progress(quiet=False).bar("Reading", 2) as advance:
    advance(1)
print(multiprocessing.get_start_method(allow_none=True))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
    assert (done.stdout, "0/2" in done.stderr) == ("None\n", True)
