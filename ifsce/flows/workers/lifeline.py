"""Child processes that cannot outlive their parent, even one that is killed with SIGKILL.

The child's standard input is a pipe from the parent, which the system closes when the parent dies.
`multiprocessing` is no use here: it would import the user's script again in every child.
"""

import os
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
    path = os.pathsep.join(filter(None, sys.path))
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, *arguments],
        stdin=subprocess.PIPE,
        stdout=stdout,
        bufsize=0,
        env={**os.environ, "PYTHONPATH": path, **env},
        start_new_session=True,
    )


def tell(child: Child, line: str) -> None:
    assert child.stdin
    with suppress(BrokenPipeError):
        child.stdin.write(f"{line}\n".encode())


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


class Lifeline:
    """The child's end. Make it first: from then on, the parent's death ends this process.

    `last_act` runs between the two.
    """

    def __init__(self, last_act: Callable[[], None] = lambda: None) -> None:
        self._last_act = last_act
        self._received = b""
        self._told = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        while data := os.read(0, 4096):
            self._received += data
            if self._received.endswith(b"\n"):
                self._told.set()
        try:
            self._last_act()
        finally:
            os._exit(1)

    def listen(self) -> str:
        """Wait for the line that the parent tells."""
        self._told.wait()
        return self._received.decode().strip()
