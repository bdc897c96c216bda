"""Flow runs whose process was killed. Left alone, Prefect would show them as running for ever.

A watcher closes such a run within seconds. If the watcher died too, the next run on the same OUT does.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import State
from prefect.exceptions import ObjectNotFound
from prefect.states import Crashed

from ifsce.flows.recording import tracking
from ifsce.processes import lifeline

_UNDER_WAY = ("PENDING", "RUNNING", "CANCELLING")


def killed() -> State[Any]:
    return Crashed(message="Its process was killed. The next run goes on from there.")


@contextmanager
def watched(run_id: UUID) -> Iterator[None]:
    """Should this process be killed meanwhile, the run is closed."""
    # By holding the embedded server's lifeline, the watcher keeps the server for as long as it needs it.
    server = tracking.embedded.get()
    held = server.process.stdin if server else None
    watcher = lifeline.spawn(
        "ifsce.flows.recording.watcher", str(run_id), env=tracking.environment(), stdout=held
    )
    try:
        yield
    finally:
        lifeline.end(watcher)


def close(client: SyncPrefectClient, run_id: UUID, state: State[Any]) -> None:
    """Give a state to a run that is under way, and to its tasks that are."""
    # Prefect's engine reports any signal as a crash, even the one that cancels it.
    replaced = (*_UNDER_WAY, "CRASHED") if state.is_cancelled() else _UNDER_WAY
    with suppress(ObjectNotFound):
        for task in client.read_task_runs(flow_run_filter=_runs(id={"any_": [run_id]})):
            if task.state_type in replaced:
                client.set_task_run_state(task.id, state.fresh_copy(), force=True)
        if client.read_flow_run(run_id).state_type in replaced:
            client.set_flow_run_state(run_id, state.fresh_copy(), force=True)


def close_all(client: SyncPrefectClient, state: State[Any], but: UUID | None = None, **criteria: Any) -> None:
    """Close the runs under way that a `FlowRunFilter` picks. The caller holds the lock that they held."""
    for run in client.read_flow_runs(flow_run_filter=_runs(state={"type": {"any_": _UNDER_WAY}}, **criteria)):
        if run.id != but:
            close(client, run.id, state)


def _runs(**criteria: Any) -> FlowRunFilter:
    return FlowRunFilter.model_validate(criteria)
