"""The Prefect flow. Its tasks stay in the driver and send plain Dask tasks, so workers need no Prefect."""

from ifsce.flows.recording import tracking

tracking.silence_telemetry()

import logging
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from typing import Any, NamedTuple, cast
from uuid import UUID

import httpx
from prefect import flow, get_client, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.context import FlowRunContext, TaskRunContext
from prefect.events.worker import EventsWorker
from prefect.exceptions import ObjectNotFound
from prefect.logging.handlers import APILogWorker
from prefect.settings import get_current_settings
from prefect.states import Completed

from ifsce.errors import IfsceError, visible
from ifsce.flows.driver import Driver, Step
from ifsce.flows.recording import display, orphans
from ifsce.settings import RunSettings
from ifsce.storage.backends.locations import absolute
from ifsce.storage.inputs.discovery import NoImagesError

_INPUTS_SHOWN = 20
_FLUSH_SECONDS = 15


class _Call(NamedTuple):
    driver: Driver
    tasks: list[UUID]  # those that have begun


# Prefect stores a flow's parameters, and caps them at 512 KiB. So `ifsce.run` hands over its driver, which
# may hold a Dask client and any number of inputs, beside them.
_prepared: ContextVar[_Call | None] = ContextVar("prepared", default=None)


@flow(name="ifsce", persist_result=False)
def segment_collection(
    inputs: str | list[str], out: str, settings: dict[str, Any] | None = None
) -> dict[str, Any]:
    """Segment a collection of images by colour, or resume doing so, and return the content of `run.json`.

    `settings` are the options of `ifsce.run`, such as `{"k": 3}`. A deployment's run that finds no images
    changes nothing, and ends in the completed state `NoImages`.
    """
    context = FlowRunContext.get()
    assert context
    assert context.flow_run
    run = context.flow_run
    named = [inputs] if isinstance(inputs, str) else inputs
    state: State[Any]
    # A deployment's run has its watcher already: `serve`, or Prefect's runner or worker.
    with nullcontext() if run.deployment_id else orphans.watched(run.id):
        try:
            call = _prepared.get() or _Call(Driver(named, out, RunSettings.of(settings or {})), [])
        except NoImagesError:
            if not run.deployment_id:
                raise
            state = Completed(name="NoImages", message="There are no images in the input.", data={})
        else:
            _execute(call, run.id, run.tags)
            state = Completed(message=display.tick_line(call.driver.summary), data=call.driver.summary)
    return cast(dict[str, Any], state)  # Prefect gives the caller the state's data


def _execute(call: _Call, run_id: UUID, tags: list[str]) -> None:
    driver, client = call.driver, get_client(sync_client=True)

    def as_task(step: Step) -> Step:
        if not call.tasks:
            # OUT's lock has just been taken, so every run that got this tag before has ended.
            tag = tracking.name_of(driver.store)
            orphans.close_all(client, orphans.killed(), but=run_id, tags={"all_": [tag]})
            client.update_flow_run(run_id, tags={*tags, tag})

        # Only the store says what is done, so Prefect caches nothing.
        @task(name=step.__name__, description=step.__doc__, cache_policy=NO_CACHE, persist_result=False)
        def recorded() -> None:
            context = TaskRunContext.get()
            assert context
            call.tasks.append(context.task_run.id)
            step()

        return recorded

    if _prepared.get() and get_current_settings().ui_url:
        driver.progress.say(tracking.directions(f"runs/flow-run/{run_id}"))
    with display.Display(driver, client, run_id) as shown:
        driver.execute(as_task)
    shown.conclude(tracking.name_of(driver.store))


def record(driver: Driver) -> None:
    """Execute a driver as a run of the flow."""
    call = _Call(driver, [])
    inputs = [absolute(given) for given in driver.named[:_INPUTS_SHOWN]]
    settings = driver.settings.as_dict()
    settings |= {name: visible(value) for name, value in settings.items() if isinstance(value, str)}
    with ExitStack() as stack:
        stack.callback(_prepared.reset, _prepared.set(call))
        if tracking.embedded.get():
            stack.callback(_await_record, call.tasks)
        if not tracking.inside_a_flow():
            tracking.check_api()
            stack.enter_context(logs_to_api_only())
        try:
            segment_collection([*map(visible, inputs)], visible(driver.out.location), settings)
        except httpx.HTTPError as error:
            if not driver.summary:
                raise IfsceError(f"{tracking.trouble(error)}; repeat the command to resume.") from None
            driver.progress.say(f"{tracking.trouble(error)}, so it has not recorded the end of this run.")


@contextmanager
def logs_to_api_only() -> Iterator[None]:
    """The terminal has the run's own lines, and needs neither Prefect's commentary nor its tracebacks."""
    with ExitStack() as stack:
        for logger in map(logging.getLogger, ("prefect.flow_runs", "prefect.task_runs")):
            stack.callback(setattr, logger, "propagate", logger.propagate)
            logger.propagate = False
        countdown = logging.getLogger(EventsWorker.__name__)
        stack.callback(countdown.setLevel, countdown.level)
        countdown.setLevel(logging.ERROR)
        # Prefect sends from threads. Under a notebook's event loop, it would not wait for them.
        elsewhere = stack.enter_context(ThreadPoolExecutor())
        for worker in (APILogWorker, EventsWorker):
            stack.callback(elsewhere.submit, worker.drain_all, _FLUSH_SECONDS)
        yield


def _await_record(tasks: list[UUID]) -> None:
    """The server makes task runs from events a little after they come, and forgets the rest when it stops."""
    deadline = time.monotonic() + _FLUSH_SECONDS
    with suppress(httpx.HTTPError), get_client(sync_client=True) as client:
        for task_id in tasks:
            while time.monotonic() < deadline:
                with suppress(ObjectNotFound):
                    if client.read_task_run(task_id).end_time:
                        break
                time.sleep(0.1)
