"""The embedded Dask cluster, as the driver sees it: a client, and the process that `cluster_host` runs in."""

import logging
import subprocess
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING

from ifsce.errors import IfsceError
from ifsce.processes import lifeline

if TYPE_CHECKING:
    from distributed import Client

_STOP_SECONDS = 5


def silence_dask(until: ExitStack) -> None:
    """The pool says what goes wrong, in one sentence. Dask would add tracebacks."""
    import distributed  # which sets these loggers' levels when it is first imported

    for logger in map(logging.getLogger, (distributed.__name__, distributed.client.__name__)):
        until.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL)


class EmbeddedCluster:
    """Making it starts it, and does not wait."""

    def __init__(self, size: int, until: ExitStack) -> None:
        # Python would report the semaphores that it frees after the workers, which are always killed.
        env = {"PYTHONWARNINGS": "ignore:resource_tracker"}
        self._host = lifeline.spawn("ifsce.flows.workers.cluster_host", env=env, stdout=subprocess.PIPE)
        until.callback(self._end)
        self._until = until
        self.grow(size)

    @cached_property
    def client(self) -> Client:
        from distributed import Client  # which loads while the host does

        silence_dask(self._until)
        if not (address := lifeline.answer_of(self._host)):
            raise IfsceError("The workers exit as soon as they start; `--workers 0` does without them.")
        client = Client(address, set_as_default=False)
        self._until.callback(client.close)
        return client

    def grow(self, size: int) -> None:
        lifeline.tell(self._host, str(size))

    def _end(self) -> None:
        assert self._host.stdin
        self._host.stdin.close()  # as our death would, so that the host kills its workers first
        lifeline.has_ended(self._host, within=_STOP_SECONDS)
        lifeline.end(self._host)
