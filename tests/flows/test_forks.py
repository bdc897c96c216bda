"""Each test is a script, since pytest's threads forbid forking."""

import subprocess
import sys

import pytest

PRELUDE = """
import _thread, multiprocessing, os, signal, time
from contextlib import closing
from functools import partial
from ifsce.flows.workers.forks import Forks, can_fork

def on_a_copy(*call):
    assert can_fork()
    with closing(Forks()) as forks:
        return list(forks.map(lambda piece: partial(*piece), [call], 1))
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


def printed(script):
    command = [sys.executable, "-W", "default", "-c", PRELUDE + script]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    return done.stdout + done.stderr


def test_ctrl_c_during_the_fork_is_not_lost():
    script = """
signal.signal(signal.SIGINT, signal.default_int_handler)
# As when one of BLAS's threads takes the signal, which no mask on this thread prevents.
os.register_at_fork(after_in_parent=lambda: _thread.interrupt_main() or time.sleep(0))
try:
    on_a_copy(abs, -1)
except KeyboardInterrupt:
    print("interrupted", multiprocessing.active_children())
"""
    assert printed(script) == "interrupted []\n"


def test_a_copy_runs_none_of_the_users_signal_handlers():
    script = """
signal.signal(signal.SIGTERM, lambda *_: print("saving my work", flush=True))
print(on_a_copy(signal.raise_signal, signal.SIGTERM))
signal.raise_signal(signal.SIGTERM)
"""
    assert printed(script) == "[None]\nsaving my work\n"


def test_an_event_loop_hears_nothing_of_a_copys_signals():
    script = """
import asyncio

async def main():
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, print, "heard")
    print(on_a_copy(signal.raise_signal, signal.SIGTERM))
    await asyncio.sleep(0.01)

asyncio.run(main())
"""
    assert printed(script) == "[None]\n"


def test_a_thread_that_threading_did_not_start_does_not_fork():
    script = """
import queue

answers = queue.SimpleQueue()
_thread.start_new_thread(lambda: answers.put(can_fork()), ())  # as Qt starts its own
print(answers.get())
"""
    assert printed(script) == "False\n"


@pytest.mark.skipif(sys.version_info < (3, 12), reason="earlier ones never warn")
def test_the_native_threads_of_a_library_bring_no_warning():
    assert printed("_thread.start_new_thread(time.sleep, (60,))\nprint(on_a_copy(abs, -1))") == "[1]\n"
