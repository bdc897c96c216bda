"""A lock that is one object, changed only by conditional writes.

The holder rewrites it every few seconds. A rival that has seen it unchanged for a whole term takes it over.
Each measures on its own clock, so the clocks need not agree.
"""

import itertools
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from ifsce.errors import UsageError
from ifsce.storage.backends.outages import Backoff, OutageError
from ifsce.storage.backends.s3_refusals import NO_CONDITIONS

TERM = 20.0  # seconds
_RENEWED, _TRUSTED, _POLLED = 1 / 4, 3 / 4, 1 / 20  # shares of a term


class State(NamedTuple):
    content: bytes = b""  # empty while it is free
    etag: str | None = None  # None if there is no object
    modified: float = 0.0

    @property
    def seems_held(self) -> bool:
        """Without waiting, and so by the server's clock against ours."""
        return bool(self.content) and time.time() - self.modified < TERM + 1


def _now() -> tuple[float, float]:
    # The first clock stops while the machine sleeps, and the second can be set back.
    return time.monotonic(), time.time()


def obeyed_form(
    location: str, look: Callable[[], State], swap: Callable[[bytes, str | None], str]
) -> Callable[[str], str]:
    """How to write an ETag in a condition, found by trials on a new object. The arguments are as for Lease.

    A form is obeyed if a false condition stops a write, and a true one does not. HTTP wants the quotes that
    an ETag comes with; Ceph and DigitalOcean Spaces match it only without them.
    """
    contents = (b"%d" % number for number in itertools.count())

    def write(etag: str | None) -> str | None:
        """The new ETag, if the write took effect."""
        content = next(contents)
        try:
            return swap(content, etag)
        except FileExistsError:  # perhaps from a retry, after an answer was lost
            state = look()
            return state.etag if state.content == content else None

    forms: list[Callable[[str], str]] = [str, lambda etag: etag.strip('"')]
    if (etag := write(None)) and not write(None):
        for form in forms:
            if overwritten := write(form(f'"{"0" * 32}"')):
                etag = overwritten
            elif write(form(etag)):
                return form
    raise UsageError(NO_CONDITIONS.format(location))


class Lease:
    """`look` reads the object. `swap` rewrites it if it has an ETag, and returns the new one.

    Otherwise `swap` raises FileExistsError. Both take the seconds for which to retry, or None.
    """

    def __init__(
        self,
        location: str,
        look: Callable[[float | None], State],
        swap: Callable[[bytes, str | None, float | None], str],
    ) -> None:
        self._location, self._look, self._swap = location, look, swap
        self._token = secrets.token_hex(16).encode()
        self._count = itertools.count()  # equal content would have an equal ETag
        self._mutex = threading.Lock()
        self._etag: str | None = None
        self._renewed = (0.0, 0.0)
        self._is_released = False
        self._is_lost = False

    @contextmanager
    def held(self, waiting: Callable[[], None]) -> Iterator[None]:
        self._acquire(waiting)
        ended = threading.Event()
        keeper = threading.Thread(target=self._keep, args=[ended], daemon=True)
        keeper.start()
        try:
            yield
        finally:
            ended.set()
            keeper.join()
            with self._mutex, suppress(OSError):  # then it runs out by itself
                if not self._is_lost:
                    self._is_released = self._is_fresh()
                    self._swap(b"", self._etag, TERM * _RENEWED)
                    self._is_released = True

    def confirm(self) -> None:
        """Raise unless no rival can have the lease, now or in the next moments."""
        backoff = Backoff(self._location)
        while not (self._is_lost or self._is_released or self._is_fresh()):
            self._renew(None)
            if not (self._is_lost or self._is_fresh()):
                backoff.pause("its answers are too slow to hold the lock")
        if self._is_lost:
            raise OutageError(
                f"Another run took {self._location} over while this one was paused or cut off, "
                "so this one has stopped."
            )

    def _is_fresh(self) -> bool:
        return all(now - then < TERM * _TRUSTED for now, then in zip(_now(), self._renewed, strict=True))

    def _acquire(self, waiting: Callable[[], None]) -> None:
        seen, since, is_told = None, 0.0, False
        while True:
            state = self._look(None)
            if state.etag != seen:
                seen, since = state.etag, time.monotonic()
            if (not state.content or time.monotonic() - since > TERM) and self._write(state.etag, None):
                return
            if not is_told:
                waiting()
                is_told = True
            time.sleep(TERM * _POLLED)

    def _keep(self, ended: threading.Event) -> None:
        while not ended.wait(TERM * _RENEWED) and not self._is_lost:
            with suppress(OSError):  # if it lasts, `confirm` meets it too
                self._renew(TERM * _RENEWED)

    def _renew(self, patience: float | None) -> None:
        with self._mutex:
            self._is_lost = self._is_lost or not self._write(self._etag, patience)

    def _write(self, etag: str | None, patience: float | None) -> bool:
        """Take or renew the lease, unless a rival has changed it."""
        backoff = Backoff(self._location, patience)
        while True:
            started = _now()
            content = b"%s %d\n" % (self._token, next(self._count))
            try:
                self._etag = self._swap(content, etag, patience)
            except FileExistsError:
                state = self._look(patience)
                if state.content.startswith(self._token):
                    # A write of ours took effect, though its answer was lost.
                    self._etag = etag = state.etag
                elif state.etag != etag:
                    return False
                if state.content != content:
                    backoff.pause("it refuses a write whose condition holds")
                    continue
            self._renewed = started
            return True
