"""`ifsce.run`."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ifsce.flows.driver import Driver
from ifsce.flows.reading_back.open_run import Run
from ifsce.flows.recording import tracking
from ifsce.settings import RunSettings
from ifsce.storage.backends.locations import Location

if TYPE_CHECKING:
    from distributed import Client


def run(
    inputs: Location | Iterable[Location], out: Location, *, client: Client | None = None, **options: Any
) -> Run:
    """Segment a collection into the folder `out`. The same call again resumes, or takes in what has changed.

    `inputs` are files, folders, globs or text files of paths. `options` are those of the command, such as
    `k=3`. `client` is a Dask client to use instead of the embedded cluster.

    An image that fails raises nothing: see `Run.failures`. A wrong call raises `UsageError` before any work.
    """
    named = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    driver = Driver(named, out, RunSettings.of(options), client)
    if tracking.api_is_configured():
        _record(driver)
    elif driver.settings.track:
        driver.progress.say("Starting a Prefect server.")
        with tracking.embedded_server():
            _record(driver)
    else:
        driver.execute()
    return Run(driver.out, driver.catalog(), driver.summary)


def _record(driver: Driver) -> None:
    from ifsce.flows.collection import record

    record(driver)
