"""Progress on standard error: a bar on a terminal, and plain lines elsewhere."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

_LINE_INTERVAL = 5.0


class Progress:
    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet

    def say(self, line: str) -> None:
        if not self._quiet:
            print(line, file=sys.stderr, flush=True)

    @contextmanager
    def bar(self, title: str, total: int, done: int = 0) -> Iterator[Callable[[int], object]]:
        """Yield the function that counts finished images."""
        if self._quiet or done == total:
            yield lambda count: None
        elif sys.stderr.isatty():
            with tqdm(
                desc=title, total=total, initial=done, unit=" images", leave=False, smoothing=0.1
            ) as bar:
                yield bar.update
        else:
            yield self._lines(title, total, done)

    def _lines(self, title: str, total: int, before: int) -> Callable[[int], None]:
        start = last = time.monotonic()
        done = before
        self.say(f"{title}: {done} of {total} images")

        def advance(count: int) -> None:
            nonlocal done, last
            done += count
            if (now := time.monotonic()) - last >= _LINE_INTERVAL and done < total:
                last, rate = now, (done - before) / (now - start)
                left = tqdm.format_interval((total - done) / rate)
                self.say(f"{title}: {done} of {total} images, {rate:.1f} a second, {left} left")

        return advance
