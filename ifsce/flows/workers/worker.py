"""A worker process of the embedded cluster. Its parent tells it the scheduler's address."""

import asyncio
import gc
import logging
from importlib import import_module

from ifsce.flows.workers.cluster import DASK_SETTINGS
from ifsce.flows.workers.lifeline import Lifeline


async def _work(lifeline: Lifeline) -> None:
    import dask.config
    from distributed import Worker

    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # the driver reports what goes wrong
    dask.config.set(DASK_SETTINGS)
    import_module("ifsce.flows.jobs.segmenting")
    gc.freeze()
    # Batches are sized to fit, and no result stays here. So Dask's memory limit could only pause us for ever.
    worker = await Worker(
        lifeline.listen(),
        nthreads=1,
        memory_limit=0,
        host="127.0.0.1",
        dashboard=False,
        dashboard_address="127.0.0.1:0",
    )
    await worker.finished()


if __name__ == "__main__":
    asyncio.run(_work(Lifeline()))
