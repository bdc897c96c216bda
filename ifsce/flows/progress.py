"""Progress on standard error: a bar on a terminal, and plain lines elsewhere.

Whoever shows it somewhere else, even in a quiet run, reads `position` and sets `listener`.
"""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from tqdm import tqdm

from ifsce.errors import visible

_LINE_INTERVAL = 5.0


class _Bar(tqdm):  # type: ignore[type-arg]  # it is generic only in its stubs
    monitor_interval = 0  # a second thread would forbid forking


_Bar.set_lock(threading.RLock())  # tqdm's own is a semaphore, which Python reports as leaked after a kill


class Position(NamedTuple):
    title: str
    done: int
    total: int
    unit: str = "images"

    def __str__(self) -> str:
        return f"{self.title}: {self.done} of {self.total} {self.unit[:-1] if self.total == 1 else self.unit}"


class Progress:
    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self.position = Position("Starting", 0, 0)
        self.listener: Callable[[str], None] = lambda line: None
        self.keeper: Callable[[str], None] = lambda notice: None

    def say(self, line: str) -> None:
        self.listener(line)
        self._print(line)

    def notify(self, line: str) -> None:
        """Say what the user must know, even in a quiet run."""
        self.keeper(line)
        self.listener(line)
        print(visible(line), file=sys.stderr, flush=True)

    def _print(self, line: str) -> None:
        if not self._quiet:
            print(line, file=sys.stderr, flush=True)

    @contextmanager
    def bar(
        self, title: str, total: int, done: int = 0, unit: str = "images"
    ) -> Iterator[Callable[[int], object]]:
        """Yield the function that counts finished images."""
        self.position = Position(title, done, total, unit)
        with self._display(*self.position) as show:

            def advance(count: int) -> None:
                self.position = self.position._replace(done=self.position.done + count)
                show(count)

            yield advance

    @contextmanager
    def _display(self, title: str, done: int, total: int, unit: str) -> Iterator[Callable[[int], object]]:
        if self._quiet or done == total:
            yield lambda count: None
        elif sys.stderr.isatty():
            with _Bar(
                desc=title, total=total, initial=done, unit=f" {unit}", leave=False, smoothing=0.1, miniters=1
            ) as bar:
                yield bar.update
        else:
            yield self._lines(before=done)

    def _lines(self, before: int) -> Callable[[int], None]:
        start = last = time.monotonic()
        self._print(str(self.position))

        def show(count: int) -> None:
            nonlocal last
            _, done, total, _ = self.position
            if (now := time.monotonic()) - last >= _LINE_INTERVAL and before < done < total:
                last, rate = now, (done - before) / (now - start)
                left = tqdm.format_interval((total - done) / rate)
                self._print(f"{self.position}, {rate:.1f} a second, {left} left")

        return show
