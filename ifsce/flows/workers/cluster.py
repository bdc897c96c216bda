"""The embedded Dask cluster: a scheduler in this process, and one-thread workers beside it, on loopback."""

import logging
import os
import threading
from contextlib import ExitStack
from typing import Any, Self

from ifsce.errors import IfsceError
from ifsce.flows.workers import lifeline

_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"), "1"
)
DASK_SETTINGS = {
    "distributed.scheduler.allowed-failures": 0,  # the pool retries, and finds the image to blame
    # These three feed a dashboard that is not served, and take a few percent of each process.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "10s",
}
_FALSE_STARTS = 3  # per worker, in a row


def cores() -> int:
    """Those that this process may use, which under a job scheduler are fewer than the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def silence_dask(until: ExitStack) -> None:
    """The pool says what goes wrong, in one sentence. Dask would add tracebacks."""
    import distributed  # which sets these loggers' levels when it is first imported

    for logger in map(logging.getLogger, (distributed.__name__, distributed.client.__name__)):
        until.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL)


class EmbeddedCluster:
    def __init__(self, size: int) -> None:
        self._size = size
        self._workers: list[lifeline.Child] = []
        self._exit = ExitStack()
        self._closing = threading.Event()
        self.fault: IfsceError | None = None

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.callback(self._end_workers)
            # The workers load their libraries while this process loads Dask.
            self._workers = [self._spawn() for _ in range(self._size)]
            import dask.config
            from distributed import Client, LocalCluster

            stack.enter_context(dask.config.set(DASK_SETTINGS))
            silence_dask(stack)
            self._scheduler = LocalCluster(
                n_workers=0,
                host="127.0.0.1",
                protocol="tcp",
                dashboard_address="127.0.0.1:0",  # by default, Dask's web routes bind every interface
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.CRITICAL,
            )
            stack.enter_context(self._scheduler)
            self.client = Client(self._scheduler, set_as_default=False)
            stack.callback(self.client.close)
            stack.callback(self._end_workers)  # first, so that closing waits for no task
            for worker in self._workers:
                lifeline.tell(worker, self._scheduler.scheduler_address)
            # In a thread, because a wait for a result that died with its worker ends only if another starts.
            supervisor = threading.Thread(target=self._supervise, daemon=True)
            supervisor.start()
            stack.callback(supervisor.join)
            stack.callback(self._closing.set)
            self._exit = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._exit.close()

    def _spawn(self) -> lifeline.Child:
        return lifeline.spawn("ifsce.flows.workers.worker", env=_ONE_THREAD)

    def _end_workers(self) -> None:
        while self._workers:
            lifeline.end(self._workers.pop())

    def grow(self, size: int) -> None:
        self._size = max(self._size, size)

    def _supervise(self) -> None:
        """Replace the workers that die or stop answering. If none reaches the scheduler, fail every task."""
        from distributed import SchedulerPlugin

        false_starts = 0
        pids: dict[str, int] = {}
        dropped: set[int] = set()

        class Roll(SchedulerPlugin):
            def add_worker(self, scheduler: Any, worker: str) -> None:
                nonlocal false_starts
                false_starts, pids[worker] = 0, scheduler.workers[worker].pid

            def remove_worker(self, scheduler: Any, worker: str, **_: Any) -> None:
                dropped.add(pids.pop(worker))

        assert self._scheduler.scheduler
        self._scheduler.scheduler.add_plugin(Roll())
        while not self._closing.wait(0.1):
            for worker in [each for each in self._workers if each.poll() is not None or each.pid in dropped]:
                self._workers.remove(worker)
                lifeline.end(worker)
                dropped.discard(worker.pid)
                false_starts += 1
                if false_starts > _FALSE_STARTS * self._size:
                    status = worker.returncode
                    self.fault = IfsceError(f"The workers exit as soon as they start, with status {status}.")
                    self.client.close()
                    return
            while len(self._workers) < self._size:
                self._workers.append(self._spawn())
                lifeline.tell(self._workers[-1], self._scheduler.scheduler_address)
