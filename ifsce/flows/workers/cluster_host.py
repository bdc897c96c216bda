"""The process of the embedded cluster: a scheduler, and Dask's nannies, which replace dead or frozen workers.

A nanny imports the main module again in each worker, so the main module is this one and not the user's.
The parent tells how many workers it wants. Once those run, the answer is the scheduler's address.
"""

import asyncio
import gc
import logging
import multiprocessing
import os
from importlib import import_module
from typing import Any

from ifsce.processes.lifeline import Lifeline

_LOOPBACK: dict[str, Any] = {
    "host": "127.0.0.1",
    "dashboard": False,
    "dashboard_address": "127.0.0.1:0",  # by default, Dask's web routes bind every interface
}
_SETTINGS = {
    "distributed.scheduler.allowed-failures": 0,  # the pool retries, and finds the image to blame
    "distributed.nanny.pre-spawn-environ": {
        **dict.fromkeys(
            ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
        ),
        # Dask has glibc hand memory back at once. With these, one batch's memory serves the next.
        "MALLOC_MMAP_THRESHOLD_": str(2**25),
        "MALLOC_TRIM_THRESHOLD_": str(2**27),
    },
    # These three feed a dashboard that is not served, and take a few percent of each process.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "10s",
}


def dask_setup(_worker: object) -> None:
    """Dask calls this in each worker as it starts."""
    import_module("ifsce.flows.jobs.segmenting")
    gc.freeze()


async def _host(lifeline: Lifeline) -> None:
    import dask.config
    from distributed import Nanny, Scheduler

    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # the driver reports what goes wrong
    dask.config.set(_SETTINGS)
    address = (await Scheduler(protocol="tcp", port=0, **_LOOPBACK)).address
    # Batches are sized to fit, and no result stays. So a memory limit could only pause a worker for ever.
    options: dict[str, Any] = _LOOPBACK | {"nthreads": 1, "memory_limit": 0, "preload": [__spec__.name]}
    watches: list[asyncio.Task[None]] = []
    while True:
        wanted = int(await asyncio.to_thread(lifeline.listen))
        nannies = [
            Nanny(address, silence_logs=logging.CRITICAL, **options) for _ in range(wanted - len(watches))
        ]
        is_first = not watches
        watches += [asyncio.create_task(_end_with(nanny)) for nanny in nannies]
        await asyncio.gather(*nannies, return_exceptions=True)
        if is_first:
            lifeline.answer(address)


async def _end_with(nanny: Any) -> None:
    """A nanny gives up only when its worker cannot start. The run must then stop, and not wait for ever."""
    try:
        await nanny
        await nanny.finished()
    finally:
        _kill_workers()
        os._exit(1)


def _kill_workers() -> None:
    """They would end with this process by themselves, but not while frozen or deep in a decoder."""
    for worker in multiprocessing.active_children():
        worker.kill()


if __name__ == "__main__":
    asyncio.run(_host(Lifeline(last_act=_kill_workers)))
