"""The page's own run: the ordinary command, in a process of its own."""

import os
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Sequence
from typing import Any

_LINES_KEPT = 12
_STOP_SECONDS = 20


class Applying:
    def __init__(self, words: Sequence[str]) -> None:
        """`words` follow `ifsce`."""
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "ifsce", *words],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            env=os.environ | {"PYTHONIOENCODING": "utf-8"},
        )
        self._lines: deque[str] = deque(maxlen=_LINES_KEPT)
        self._is_stopped = False
        self._reader = threading.Thread(target=self._follow, daemon=True)
        self._reader.start()

    def _follow(self) -> None:
        with self._process:
            for line in self._process.stdout or ():
                self._lines.append(line.rstrip())

    @property
    def is_running(self) -> bool:
        return self._reader.is_alive()

    def state(self) -> dict[str, Any]:
        status = None if self.is_running else self._process.returncode
        return {"status": status, "stopped": self._is_stopped, "lines": list(self._lines)}

    def stop(self) -> None:
        """A run may be ended at any moment, and its workers end with it. Windows has no gentler way."""
        if self.is_running:
            self._is_stopped = True
            self._process.send_signal(signal.SIGTERM if os.name == "nt" else signal.SIGINT)
            self._reader.join(_STOP_SECONDS)
            self._process.kill()
            self._reader.join(_STOP_SECONDS)
