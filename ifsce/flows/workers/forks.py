"""Copies of this process, for work that is over before a Dask cluster would have started.

Each has a pipe of its own. `ProcessPoolExecutor` shares one, and hangs if a process dies while it answers.
"""

import ctypes
import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection, wait
from typing import TypeVar, cast

T = TypeVar("T")
R = TypeVar("R")

_PR_SET_PDEATHSIG = 1  # see prctl(2)


def can_fork() -> bool:
    """A copy lacks the other threads, and would wait for ever on what they hold. obstore has its own."""
    is_main = threading.current_thread() is threading.main_thread()  # the count misses a caller such as Qt's
    is_alone = is_main and threading.active_count() == 1 and "obstore" not in sys.modules
    return sys.platform == "linux" and is_alone and not multiprocessing.current_process().daemon


class Forks:
    def __init__(self) -> None:
        self._idle: list[Connection] = []
        self._exit = ExitStack()

    def map(
        self, job: Callable[[T], Callable[[], R]], pieces: Sequence[T], size: int
    ) -> Generator[R, None, list[T]]:
        """Each piece's answer, as it comes, from up to `size` copies. Return the pieces whose copy died."""
        waiting, died = deque(pieces), []
        busy: dict[Connection, T] = {}
        while waiting or busy:
            while waiting and len(busy) < size:
                pipe = self._idle.pop() if self._idle else self._fork()
                busy[pipe] = waiting.popleft()
                with suppress(ConnectionError):  # the wait below sees that death
                    pipe.send(job(busy[pipe]))
            pipe = cast(Connection, wait(list(busy))[0])
            piece = busy.pop(pipe)
            try:
                answer, error = pipe.recv()
            except (EOFError, OSError):
                died.append(piece)
                continue
            if error:
                raise error
            self._idle.append(pipe)
            yield answer
        return died

    def _fork(self) -> Connection:
        ours, theirs = multiprocessing.Pipe()
        self._exit.enter_context(ours)
        with theirs, _handlers_held(), warnings.catch_warnings():
            # Python counts the native threads of Arrow and OpenCV too, whose locks no job takes.
            warnings.filterwarnings("ignore", "This process .* is multi-threaded", DeprecationWarning)
            copy = multiprocessing.get_context("fork").Process(target=_serve, args=(theirs, os.getpid()))
            copy.start()
            self._exit.callback(copy.join)
            self._exit.callback(copy.kill)
        return ours

    def close(self) -> None:
        self._idle.clear()
        self._exit.close()


@contextmanager
def _handlers_held() -> Iterator[None]:
    """Put off Python's signal handlers, since what one raises during a fork is dropped.

    A copy never leaves this block. So Ctrl-C and the user's own handlers are the parent's alone.
    A signal mask would not do: one of BLAS's threads would take the signal.
    """
    with ExitStack() as later, ExitStack() as restore:
        for number in signal.valid_signals():
            if callable(handler := signal.getsignal(number)):
                restore.callback(signal.signal, number, handler)
                signal.signal(number, lambda *signalled, call=handler: later.callback(call, *signalled))
        yield


def _serve(pipe: Connection, parent: int) -> None:
    """The parent's death kills this process, even a frozen one."""
    signal.set_wakeup_fd(-1)  # through which the parent's event loop would hear our signals
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    while os.getppid() == parent:
        job = pipe.recv()
        try:
            pipe.send((job(), None))
        except Exception as error:
            pipe.send((None, error))
