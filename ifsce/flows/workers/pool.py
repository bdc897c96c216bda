"""Fanning jobs out as plain Dask tasks, and getting past an image that kills its worker."""

import math
import queue
import secrets
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from ifsce.errors import IfsceError, UsageError
from ifsce.flows.progress import Progress
from ifsce.flows.workers import remote
from ifsce.flows.workers.cluster import EmbeddedCluster, silence_dask
from ifsce.flows.workers.threads import on_threads
from ifsce.processes.cores import cores
from ifsce.settings import RunSettings

if TYPE_CHECKING:
    from distributed import Client, Future


_IN_FLIGHT = 3  # per worker: enough to hide the round trip, and few enough to keep the scheduler small
_BACKLOG = 256  # the least on the user's cluster, which may scale by the work that it sees
_STRIKES = 2  # a worker can die once for reasons of its own
_PARTS = 8  # of a piece that kills workers; each further split costs another worker
_CENSUS_SECONDS = 5.0
_LOST = "The Dask scheduler has gone; repeat the command to resume."
_FEW = 8  # jobs, which take about as long as the embedded cluster needs to start


class Work[T, R](NamedTuple):
    """One kind of job, over lists of things."""

    name: str
    job: Callable[[list[T]], Callable[[], R]]  # the job, which must pickle, for some things
    crashed: Callable[[T], R]  # the answer for a thing that kills any worker that takes it


class Pool:
    """The user's Dask cluster; or else threads, and an embedded cluster once work is worth starting it."""

    def __init__(self, settings: RunSettings, client: Client | None, resources: ExitStack) -> None:
        if client is not None and settings.scheduler:
            raise UsageError("Give either a client or a scheduler, not both.")
        self.is_remote = client is not None or settings.scheduler is not None
        self.expects_crashes = False  # a crash on a thread ends the driver, so its successor must use none
        self._settings = settings
        self._client = client
        self._resources = resources
        self._embedded: EmbeddedCluster | None = None
        self._admission: remote.Admission | None = None

    def connect(self) -> None:
        """Reach the user's cluster, if there is one."""
        if self._client is None and self._settings.scheduler:
            silence_dask(self._resources)
            self._client = remote.connect(self._settings.scheduler)
            self._resources.callback(self._client.close)

    def admit(self, check: remote.Check | None = None) -> None:
        """Require this release of the user's workers, and that they pass `check`: now, or when they join."""
        self.connect()
        if self.is_remote and self._client:
            self._admission = remote.Admission(secrets.token_hex(8), remote.release(), check)
            with self._explained():
                answers = self._client.run(remote.envelope(self._admission), on_error="return")
                for answer in answers.values():
                    if isinstance(answer, UsageError | ImportError):  # any other is from a worker that left
                        raise answer

    @property
    def size(self) -> int:
        """The number of jobs that can run at once."""
        if self.is_remote:
            return max(1, self._threads())
        return cores() if self._settings.workers is None else max(1, self._settings.workers)

    def _threads(self) -> int:
        self.connect()
        assert self._client
        with self._explained():
            return int(sum(self._client.nthreads().values()))

    def foresee(self, jobs: int) -> None:
        """Let the cluster that so many jobs will need start now, while short steps go on without it."""
        if jobs > _FEW and not self.is_remote and self._settings.workers != 0:
            self._started(jobs)

    def map[T, R](
        self, work: Work[T, R], pieces: Sequence[list[T]], *, slight: bool, load: float = math.inf
    ) -> Iterator[R]:
        """Each piece's answer, as it comes. `slight` work is not worth starting a cluster for.

        `load` is the whole in usual jobs, where its pieces may be much lighter than those.
        """
        is_short = slight or (self._settings.workers is None and min(len(pieces), load) <= _FEW)
        needs_no_cluster = self._settings.workers == 0 or (is_short and not self.expects_crashes)
        if needs_no_cluster and not (self.is_remote or self._client):
            answers = on_threads(map(work.job, pieces), self.size)
            yield from self._resources.enter_context(closing(answers))
        elif pieces:
            self._make_room(len(pieces))
            with self._watched():
                yield from self._on_cluster(work, pieces)

    def _watched(self) -> AbstractContextManager[None]:
        """Even a quiet run says why it waits. The embedded cluster replaces its own workers."""
        assert self._client
        return (
            remote.watched(self._client, Progress(self._settings.quiet).notify)
            if self.is_remote
            else nullcontext()
        )

    def _on_cluster[T, R](self, work: Work[T, R], pieces: Sequence[list[T]]) -> Iterator[R]:
        suspects: list[list[T]] = []
        yield from self._gather(work, pieces, suspects)
        if len(suspects) > 1:  # most were only queued on a worker that died
            bystanders, suspects = suspects, []
            yield from self._gather(work, bystanders, suspects, unqueued=True)
        for piece in suspects:
            yield from self._isolate(work, piece)

    def _make_room(self, jobs: int) -> None:
        if self.is_remote:
            if self._admission is None:
                self.admit()
        else:
            self._client = self._started(jobs).client

    def _started(self, jobs: int) -> EmbeddedCluster:
        if self._embedded:
            self._embedded.grow(min(self.size, jobs))
        self._embedded = self._embedded or EmbeddedCluster(min(self.size, jobs), self._resources)
        return self._embedded

    def _isolate[T, R](self, work: Work[T, R], piece: list[T]) -> Iterator[R]:
        """Run a piece with nothing beside it, and split it until one thing is to blame."""
        for _ in range(_STRIKES if len(piece) == 1 else 1):
            died: list[list[T]] = []
            yield from self._gather(work, [piece], died)
            if not died:
                return
        if len(piece) == 1:
            yield work.crashed(piece[0])
            return
        step = math.ceil(len(piece) / _PARTS)
        for start in range(0, len(piece), step):
            yield from self._isolate(work, piece[start : start + step])

    def _gather[T, R](
        self, work: Work[T, R], pieces: Sequence[list[T]], died: list[list[T]], unqueued: bool = False
    ) -> Iterator[R]:
        from distributed import KilledWorker

        assert self._client
        waiting = deque(pieces)
        flying: dict[Future[R], list[T]] = {}
        landed: queue.SimpleQueue[Future[R]] = queue.SimpleQueue()
        room, counted = 0, -math.inf
        try:
            while waiting or flying:
                if time.monotonic() - counted > _CENSUS_SECONDS:  # workers may have joined or left
                    room, counted = self._room(unqueued), time.monotonic()
                while waiting and len(flying) < room:
                    piece = waiting.popleft()
                    future = self._submit(work.name, work.job(piece))
                    flying[future] = piece
                    future.add_done_callback(landed.put)
                try:
                    future = landed.get(timeout=0.25)
                except queue.Empty:
                    if self._client.status != "running":
                        raise IfsceError(_LOST) from None
                    continue
                piece = flying.pop(future)
                try:
                    with self._explained():
                        answer = future.result()
                except KilledWorker:
                    died.append(piece)
                else:
                    yield answer
                finally:
                    future.release()
        finally:
            for future in flying:
                future.release()

    def _room(self, unqueued: bool) -> int:
        """How many jobs to keep in flight."""
        if not self.is_remote:
            return self.size * (1 if unqueued else _IN_FLIGHT)
        threads = self._threads()
        return max(1, threads) if unqueued else max(_BACKLOG, threads * _IN_FLIGHT)

    def _submit[R](self, name: str, job: Callable[[], R]) -> Future[R]:
        assert self._client
        task = remote.envelope(partial(self._admission, job) if self._admission else job)
        with self._explained():
            future: Future[Any] = self._client.submit(task, key=f"{name}-{secrets.token_hex(8)}", pure=False)
        return future

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Turn what Dask raises for a cluster that is broken into one sentence."""
        from distributed.comm.core import CommClosedError

        assert self._client
        try:
            yield
        except ImportError as error:
            raise UsageError(f"{error}; install this release of ifsce on every worker.") from None
        except CancelledError, CommClosedError:
            raise IfsceError(_LOST) from None
        except Exception:
            if self._client.status != "running":  # a closed client raises errors of many types
                raise IfsceError(_LOST) from None
            raise
