"""Waiting for storage that fails for a moment, and giving up on storage that stays away."""

import random
import time

from ifsce.errors import IfsceError

PATIENCE = 60.0  # seconds
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 5.0


class OutageError(IfsceError, OSError):
    """The storage as a whole cannot be used. That stops a run, and is never held against an image."""


class Backoff:
    """The pauses between the tries of one operation."""

    def __init__(self, location: str, patience: float | None = None) -> None:
        self._location = location
        self._patience = PATIENCE if patience is None else patience
        self._deadline = 0.0
        self.failures = 0

    def pause(self, fault: str) -> None:
        """Wait for the next try, or raise OutageError."""
        if not self.failures:
            self._deadline = time.monotonic() + self._patience
        if time.monotonic() >= self._deadline:
            raise OutageError(
                f"{self._location} has been failing for {self._patience:g} s ({fault}); "
                "repeat the command when it is back."
            ) from None
        # Jitter keeps the workers of a cluster from coming back all at once.
        time.sleep(min(_FIRST_PAUSE * 2**self.failures, _LONGEST_PAUSE) * random.uniform(0.5, 1))
        self.failures += 1
