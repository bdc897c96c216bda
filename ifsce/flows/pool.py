"""Fanning jobs out as plain Dask tasks, and getting past an image that kills its worker."""

import queue
import secrets
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

from ifsce.errors import IfsceError
from ifsce.flows.cluster import EmbeddedCluster, cores
from ifsce.settings import RunSettings

if TYPE_CHECKING:
    from distributed import Client, Future

T = TypeVar("T")
R = TypeVar("R")

_IN_FLIGHT = 3  # per worker: enough to hide the round trip, and few enough to keep the scheduler small
_STRIKES = 2  # a worker can die once for reasons of its own


class Work(NamedTuple, Generic[T, R]):
    """One kind of job, over lists of things."""

    name: str
    job: Callable[[list[T]], Callable[[], R]]  # the job, which must pickle, for some things
    crashed: Callable[[T], R]  # the answer for a thing that kills any worker that takes it


class Pool:
    """The user's Dask client, or else an embedded cluster that starts when it is first needed."""

    def __init__(self, settings: RunSettings, client: "Client | None", resources: ExitStack) -> None:
        self._workers = settings.workers
        self._client = client
        self._resources = resources
        self._embedded: EmbeddedCluster | None = None

    @property
    def size(self) -> int:
        if self._client is not None and self._embedded is None:
            return max(1, sum(self._client.nthreads().values()))
        return cores() if self._workers is None else max(1, self._workers)

    def map(self, work: Work[T, R], pieces: Sequence[list[T]], *, slight: bool) -> Iterator[R]:
        """Each piece's answer, as it comes. `slight` work is not worth starting a cluster for."""
        if not pieces:
            return
        if self._client is None and (self._workers == 0 or slight):
            yield from (work.job(piece)() for piece in pieces)
            return
        suspects: list[list[T]] = []
        yield from self._gather(work, pieces, suspects)
        if len(suspects) > 1:  # most were only queued on a worker that died
            bystanders, suspects = suspects, []
            yield from self._gather(work, bystanders, suspects, per_worker=1)
        for piece in suspects:
            yield from self._isolate(work, piece)

    def _isolate(self, work: Work[T, R], piece: list[T]) -> Iterator[R]:
        """Run a piece with nothing beside it, and halve it until one thing is to blame."""
        for _ in range(_STRIKES if len(piece) == 1 else 1):
            died: list[list[T]] = []
            yield from self._gather(work, [piece], died)
            if not died:
                return
        if len(piece) == 1:
            yield work.crashed(piece[0])
        else:
            yield from self._isolate(work, piece[: len(piece) // 2])
            yield from self._isolate(work, piece[len(piece) // 2 :])

    def _gather(
        self, work: Work[T, R], pieces: Sequence[list[T]], died: list[list[T]], per_worker: int = _IN_FLIGHT
    ) -> Iterator[R]:
        wanted = min(self.size, len(pieces))
        if self._client is None:
            self._embedded = self._resources.enter_context(EmbeddedCluster(wanted))
            self._client = self._embedded.client
        elif self._embedded:
            self._embedded.grow(wanted)
        from distributed import KilledWorker

        waiting = deque(pieces)
        flying: dict[Future[R], list[T]] = {}
        landed: queue.SimpleQueue[Future[R]] = queue.SimpleQueue()
        room = per_worker * self.size
        try:
            while waiting or flying:
                while waiting and len(flying) < room:
                    piece = waiting.popleft()
                    # Inside a partial, Dask neither hashes the job nor searches it for futures.
                    key = f"{work.name}-{secrets.token_hex(8)}"
                    future = self._client.submit(partial(work.job(piece)), key=key, pure=False)
                    flying[future] = piece
                    future.add_done_callback(landed.put)
                try:
                    future = landed.get(timeout=0.25)
                except queue.Empty:
                    room = per_worker * self.size  # workers may have joined
                    if self._client.status != "running":
                        raise self._lost() from None
                    continue
                piece = flying.pop(future)
                try:
                    answer = future.result()
                except KilledWorker:
                    died.append(piece)
                else:
                    yield answer
                finally:
                    future.release()
        except CancelledError:
            raise self._lost() from None
        finally:
            for future in flying:
                future.release()

    def _lost(self) -> IfsceError:
        fault = self._embedded and self._embedded.fault
        return fault or IfsceError("The Dask scheduler has gone; repeat the command to resume.")
