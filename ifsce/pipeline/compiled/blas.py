"""One thread for BLAS. On our small matrices more are slower, and their count can change the rounding."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import Any

from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

_lock, _limit, _users = Lock(), ExitStack(), 0


@cache
def _libraries() -> list[Any]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _set_threads(library: Any, threads: int) -> None:
    """threadpoolctl ignores any thread but the one that first set OpenBLAS's limit, until that is cleared."""
    disown = getattr(library, "clear_controlling_thread", lambda force: None)
    disown(force=True)
    library.set_num_threads(threads)
    disown(force=True)


@contextmanager
def one_thread() -> Iterator[None]:
    """The limit holds for the whole process, so the first thread in sets it and the last out lifts it."""
    global _users
    with _lock:
        if not _users:
            # The controller's own `limit` describes every library first, which takes several times as long.
            for library in _libraries():
                if (threads := library.num_threads) != 1:
                    _set_threads(library, 1)
                    _limit.callback(_set_threads, library, threads)
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()
