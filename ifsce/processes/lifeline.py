"""Child processes that cannot outlive their parent, even one that is killed with SIGKILL.

The child's standard input is a pipe from the parent, which the system closes when the parent dies.
`multiprocessing` is no use here: it would import the user's script again in every child.
"""

import os
import queue
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import IO

Child = subprocess.Popen[bytes]


def spawn(
    module: str, *arguments: str, env: Mapping[str, str], stdout: IO[bytes] | int | None = None
) -> Child:
    """Run `python -m module`. It gets no Ctrl-C from the terminal; its parent does, and ends it."""
    path = os.pathsep.join(map(os.path.abspath, sys.path))
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, *arguments],
        stdin=subprocess.PIPE,
        stdout=stdout,
        bufsize=0,
        env={**os.environ, "PYTHONPATH": path, **env},
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # the same, on Windows
    )


def tell(child: Child, line: str) -> None:
    assert child.stdin
    with suppress(OSError):  # the child has gone
        child.stdin.write(f"{line}\n".encode())


def answer_of(child: Child) -> str:
    """Wait for the line that a child, spawned with a pipe for `stdout`, answers. Empty if it ends instead."""
    assert child.stdout
    return child.stdout.readline().decode().strip()


def has_ended(child: Child, within: float) -> bool:
    with suppress(subprocess.TimeoutExpired):
        child.wait(within)
    return child.returncode is not None


def end(child: Child, grace: float = 0) -> None:
    """Kill a child, after giving it `grace` seconds to stop by itself."""
    assert child.stdin
    if grace:
        child.terminate()
        has_ended(child, within=grace)
    child.kill()
    child.wait()
    child.stdin.close()
    if child.stdout:
        child.stdout.close()


def reap_later(child: Child) -> None:
    """Leave a child to end by itself, or with this process."""

    def reap() -> None:
        child.wait()
        end(child)

    threading.Thread(target=reap, daemon=True).start()


class Lifeline:
    """The child's end. Make it first: from then on, the parent's death ends this process.

    `last_act` runs between the two.
    """

    def __init__(self, last_act: Callable[[], None] = lambda: None) -> None:
        self._last_act = last_act
        self._lines: queue.SimpleQueue[str] = queue.SimpleQueue()
        # The pipes leave the standard streams, so that no library or grandchild meets them. On Windows, a
        # library that looks at standard input as it loads, as NumPy does, would wait for our read to end.
        self._from_parent, self._to_parent = os.dup(0), os.dup(1)
        with open(os.devnull, "r+b") as nothing:  # noqa: PTH123
            os.dup2(nothing.fileno(), 0)
            os.dup2(nothing.fileno(), 1)
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        try:
            for line in os.fdopen(self._from_parent, "rb", buffering=0):
                self._lines.put(line.decode().strip())
            self._last_act()
        finally:
            os._exit(1)

    def listen(self) -> str:
        """Wait for the next line that the parent tells."""
        return self._lines.get()

    def answer(self, line: str) -> None:
        os.write(self._to_parent, f"{line}\n".encode())
