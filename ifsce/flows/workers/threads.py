"""Threads of the driver, for work that is over before a Dask cluster would have started.

Kernels and decoders release the GIL.
"""

import ctypes
import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait

_WAKE_SECONDS = 0.25  # on Windows, Ctrl-C does not break a wait


def on_threads[R](jobs: Iterable[Callable[[], R]], size: int) -> Generator[R]:
    """Each job's answer, as it comes. An error or Ctrl-C stops every job, and none goes on afterwards."""
    if size == 1:  # in the caller, where a debugger or a profiler looks
        yield from (job() for job in jobs)
        return
    busy: set[int] = set()
    is_over = False

    def attend(job: Callable[[], R]) -> R:
        try:
            busy.add(threading.get_ident())
            if is_over:  # checked once this thread counts as busy, so that no job escapes both
                raise KeyboardInterrupt
            return job()
        finally:
            busy.discard(threading.get_ident())

    with ThreadPoolExecutor(size) as threads:
        try:
            left = {threads.submit(attend, job) for job in jobs}
            while left:
                done, left = wait(left, _WAKE_SECONDS, FIRST_COMPLETED)
                yield from (future.result() for future in done)
        finally:
            is_over = True
            for thread in map(ctypes.c_ulong, list(busy)):  # Python itself interrupts only the main thread
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(KeyboardInterrupt))
