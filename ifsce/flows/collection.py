"""The Prefect flow. Its tasks stay in the driver and send plain Dask tasks, so workers need no Prefect."""

from ifsce.flows.tracking import silence_telemetry

silence_telemetry()

from contextvars import ContextVar
from typing import Any

from prefect import flow, get_run_logger, task
from prefect.cache_policies import NO_CACHE

from ifsce.flows.driver import Driver, Step
from ifsce.settings import RunSettings
from ifsce.storage.locations import absolute

# Prefect stores a flow's parameters, and caps them at 512 KiB. So `ifsce.run` hands over its driver, which
# may hold a Dask client and any number of inputs, beside them.
_prepared: ContextVar[Driver | None] = ContextVar("prepared", default=None)
_INPUTS_SHOWN = 20


def _as_task(step: Step) -> Step:
    # Only the store says what is done, so Prefect caches nothing.
    @task(name=step.__name__, description=step.__doc__, cache_policy=NO_CACHE, persist_result=False)
    def recorded() -> None:
        step()

    return recorded


@flow(name="ifsce", persist_result=False)
def segment_collection(
    inputs: str | list[str], out: str, settings: dict[str, Any] | None = None
) -> dict[str, Any]:
    """Segment a collection of images by colour, or resume doing so, and return the content of `run.json`.

    `settings` are the options of `ifsce.run`, such as `{"k": 3}`.
    """
    named = [inputs] if isinstance(inputs, str) else inputs
    driver = _prepared.get() or Driver(named, out, RunSettings.of(settings or {}))
    driver.execute(_as_task)
    logger = get_run_logger()
    logger.info("Images: %s. Stages: %s.", driver.summary["images"], driver.summary["stages"])
    return driver.summary


def record(driver: Driver) -> None:
    """Execute a driver as a run of the flow."""
    token = _prepared.set(driver)
    try:
        inputs = [absolute(given) for given in driver.named[:_INPUTS_SHOWN]]
        segment_collection(inputs, driver.out.location, driver.settings.as_dict())
    finally:
        _prepared.reset(token)
