"""`ifsce serve`: a deployment of the flow, and the loop that starts its runs.

Prefect plans the runs. Its own runner would start them, but it works through every run that is late, and
keeps runs apart by a concurrency slot whose lease dies with the embedded server while the slot stays taken.
Here one process, which holds a lock in OUT, starts one tick at a time.
"""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from typing import Any, NoReturn
from uuid import UUID

import httpx
from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.objects import FlowRun, State, StateType
from prefect.client.schemas.responses import SetStateStatus
from prefect.exceptions import ObjectNotFound
from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, temporary_settings
from prefect.states import Cancelled, Crashed, Pending

import ifsce
from ifsce.errors import IfsceError, UsageError
from ifsce.flows.collection import segment_collection
from ifsce.flows.driver import Driver
from ifsce.flows.recording import orphans, tracking
from ifsce.flows.recording.timetable import Timetable, local
from ifsce.flows.workers import remote
from ifsce.processes import lifeline
from ifsce.settings import RunSettings
from ifsce.storage.backends.locations import absolute, exists, open_folder
from ifsce.storage.inputs.discovery import NoImagesError
from ifsce.storage.store.commits import Store

_LOCK = "runs/schedule.lock"
_PARAMETER_BYTES = 500_000  # Prefect's cap is 512 KiB
_POLL_SECONDS = 2.0
_STOP_SECONDS = 5.0
_GOES_ON = "The next tick goes on from there."

Say = Callable[[str], None]


def serve(
    inputs: Sequence[str], out: str, options: Mapping[str, Any], timetable: Timetable, say: Say
) -> NoReturn:
    """Go on until an exception, such as KeyboardInterrupt. A wrong call is refused before anything starts."""
    parameters = checked_parameters(inputs, out, options)
    if configured := tracking.api_is_configured():
        tracking.check_api()
    store = Store(open_folder(out))
    store.create()
    with ExitStack() as stack:
        waiting = f"Another `ifsce serve` is using {parameters['out']}; waiting for it to end."
        stack.enter_context(store.folder.lock(_LOCK, lambda: say(waiting)))
        if not configured:
            say("Starting a Prefect server.")
            stack.enter_context(tracking.embedded_server())
        client = stack.enter_context(get_client(sync_client=True))
        try:
            deployment = _deploy(client, tracking.name_of(store), parameters, timetable)
        except httpx.HTTPError as error:
            raise IfsceError(f"{tracking.trouble(error)}, so the schedule was not made.") from None
        loop = _Loop(client, deployment, say)
        # The loop outwaits a server that is away. Prefect's own retries would delay a stop by minutes.
        stack.enter_context(temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 1}))
        stack.callback(_withdraw, client, deployment)
        say(tracking.directions(f"deployments/deployment/{deployment}"))
        first = f"at {local(timetable.first)}" if timetable.first else "now"
        say(f"A tick comes {timetable.words}; the first is {first}. Ctrl-C stops.")
        loop.run()


def checked_parameters(inputs: Sequence[str], out: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """The flow's parameters, in a form that needs neither this working directory nor the config file."""
    settings = RunSettings.of(options)
    plain = settings.as_dict()
    for name in filter(plain.get, settings.paths()):
        if name == "zones" and not settings.zone_files:
            continue  # a grid
        plain[name] = absolute(plain[name])
        if not exists(plain[name]):
            raise UsageError(f"{plain[name]}, given as --{name}, does not exist; check the path.")
    with suppress(NoImagesError):
        Driver(inputs, out, settings)
    if settings.scheduler:
        with remote.connect(settings.scheduler) as cluster:
            plain["scheduler"] = absolute(file) if (file := cluster.scheduler_file) else settings.scheduler
    parameters = {"inputs": [*map(absolute, inputs)], "out": absolute(out), "settings": plain}
    if len(json.dumps(parameters)) > _PARAMETER_BYTES:
        raise UsageError("Prefect cannot store so many inputs; name their folder, or put the glob in quotes.")
    try:
        json.dumps(parameters, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise UsageError(
            "Prefect cannot store a path that is not UTF-8; name a link to it instead."
        ) from None
    return parameters


def _deploy(client: SyncPrefectClient, name: str, parameters: dict[str, Any], timetable: Timetable) -> UUID:
    deployment = client.create_deployment(
        client.create_flow(segment_collection),
        name,
        version=ifsce.__version__,
        description="Made by `ifsce serve`, which starts its runs.",
        entrypoint="ifsce.flows.segment_collection",
        parameters=parameters,
        parameter_openapi_schema=segment_collection.parameters.model_dump_for_openapi(),
        schedules=[DeploymentScheduleCreate(schedule=timetable.schedule, active=True)],
        paused=True,
    )
    # Runs that were asked for meanwhile have the old parameters, and a killed `serve` left its tick open.
    _pause(client, deployment)
    for run in client.get_scheduled_flow_runs_for_deployments([deployment], datetime.now(UTC)):
        client.set_flow_run_state(run.id, Cancelled(message="It was due while `ifsce serve` was stopped."))
    orphans.close_all(client, orphans.killed(), deployment_id={"any_": [deployment]})
    client.resume_deployment(deployment)
    if timetable.first is None:
        client.create_flow_run_from_deployment(deployment)
    return deployment


def _pause(client: SyncPrefectClient, deployment: UUID) -> None:
    """Unlike the client's `pause_deployment`, this also deletes the schedule's late runs."""
    client.request("POST", "/deployments/{id}/pause_deployment", path_params={"id": deployment})


def _withdraw(client: SyncPrefectClient, deployment: UUID) -> None:
    with suppress(httpx.HTTPError):
        _pause(client, deployment)
        orphans.close_all(client, _stopped(), deployment_id={"any_": [deployment]})


def _stopped() -> State[Any]:
    return Cancelled(message=f"It was stopped. {_GOES_ON}")


class _Loop:
    def __init__(self, client: SyncPrefectClient, deployment: UUID, say: Say) -> None:
        self._client, self._deployment, self._say = client, deployment, say
        self._environment = tracking.environment()

    def run(self) -> NoReturn:
        lost = False
        while True:
            try:
                if lost:
                    orphans.close_all(
                        self._client, orphans.killed(), deployment_id={"any_": [self._deployment]}
                    )
                    self._say("The Prefect server is back.")
                    lost = False
                self._step()
            except httpx.HTTPError as error:
                if (server := tracking.embedded.get()) and server.process.poll() is not None:
                    raise IfsceError("The embedded Prefect server has died; repeat the command.") from None
                if not lost:
                    self._say(f"{tracking.trouble(error)}; the ticks wait for it.")
                lost = True
                time.sleep(_POLL_SECONDS)

    def _step(self) -> None:
        run = self._next_run()
        if run is None:
            try:
                self._client.read_deployment(self._deployment)
            except ObjectNotFound:
                raise IfsceError(
                    "The deployment has been deleted; repeat the command to make it again."
                ) from None
            time.sleep(_POLL_SECONDS)
        elif (wait := _seconds_until(run)) > 0:
            time.sleep(min(wait, _POLL_SECONDS))
        else:
            with suppress(ObjectNotFound):  # a user may delete a run at any time
                if self._client.set_flow_run_state(run.id, Pending()).status == SetStateStatus.ACCEPT:
                    self._tick(run.id)
                else:
                    time.sleep(_POLL_SECONDS)

    def _next_run(self) -> FlowRun | None:
        """Of the schedule's ticks that are overdue, only the last is kept: it does the work of them all."""
        while True:
            # This is the runners' own request, by which the UI knows that the deployment is ready.
            query = {"deployment_ids": [str(self._deployment)], "limit": 2}
            answer = self._client.request("POST", "/deployments/get_scheduled_flow_runs", json=query)
            runs = [FlowRun.model_validate(run) for run in answer.json()]
            if sum(run.auto_scheduled and _seconds_until(run) <= 0 for run in runs) < 2:
                return runs[0] if runs else None
            with suppress(ObjectNotFound):
                self._client.delete_flow_run(runs[0].id)

    def _tick(self, run_id: UUID) -> None:
        began = datetime.now(UTC)
        with orphans.watched(run_id):
            process = lifeline.spawn("ifsce.flows.recording.tick", str(run_id), env=self._environment)
            try:
                self._attend(process, run_id)
            finally:
                if process.poll() is None:
                    self._cancel(process, run_id)
                lifeline.end(process)
            died = f"Its process ended with status {process.returncode}. {_GOES_ON}"
            orphans.close(self._client, run_id, Crashed(message=died))
        state = self._client.read_flow_run(run_id).state
        assert state
        message = (state.message or "").removeprefix("Flow run encountered an exception: ")
        following = self._next_run()
        due = following and following.next_scheduled_start_time
        ahead = f" Next tick: {local(max(due, datetime.now(UTC)))}." if due else ""
        self._say(f"{local(began)} {state.name}: {message}{ahead}")

    def _attend(self, process: lifeline.Child, run_id: UUID) -> None:
        """Return when the tick ends, or when a user cancels it. It needs no server to go on."""
        while not lifeline.has_ended(process, within=_POLL_SECONDS):
            with suppress(httpx.HTTPError):
                if self._client.read_flow_run(run_id).state_type in (
                    StateType.CANCELLING,
                    StateType.CANCELLED,
                ):
                    return
                self._next_run()

    def _cancel(self, process: lifeline.Child, run_id: UUID) -> None:
        lifeline.end(process, grace=_STOP_SECONDS)
        with suppress(httpx.HTTPError):
            orphans.close(self._client, run_id, _stopped())


def _seconds_until(run: FlowRun) -> float:
    due = run.next_scheduled_start_time
    return due.timestamp() - time.time() if due else 0
