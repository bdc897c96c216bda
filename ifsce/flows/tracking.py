"""Where a run is recorded: on the Prefect server that the user has configured, or on an embedded one."""

import os
import secrets
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ifsce.errors import IfsceError
from ifsce.flows import lifeline

_NO_TELEMETRY = {
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "DO_NOT_TRACK": "1",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
}
_FLUSH_SECONDS = 15
_START_SECONDS = 180  # the first start makes Prefect's database


def silence_telemetry() -> None:
    """Call this before importing Prefect, which phones home by default. The user's own choices stand."""
    for name, value in _NO_TELEMETRY.items():
        os.environ.setdefault(name, value)


def api_is_configured() -> bool:
    """Ask Prefect, which is slow to import, only if one of its sources of settings mentions it."""
    home = Path(os.environ.get("PREFECT_HOME", "~/.prefect")).expanduser()
    sources = {
        Path(os.environ.get("PREFECT_PROFILES_PATH", home / "profiles.toml")): b"prefect_api_url",
        Path(".env"): b"prefect_",
        Path("prefect.toml"): b"url",
        Path("pyproject.toml"): b"[tool.prefect",
    }
    mentioned = "prefect" in sys.modules or "PREFECT_API_URL" in os.environ
    for path, sign in sources.items():
        with suppress(OSError):
            mentioned = mentioned or sign in path.read_bytes().lower()
    if not mentioned:
        return False
    silence_telemetry()
    from prefect.settings import get_current_settings

    return bool(get_current_settings().api.url)


@contextmanager
def embedded_server() -> Iterator[str]:
    """Run a Prefect server on the user's own Prefect database, and point this process at it.

    It listens on loopback, and wants a password, since any web page could otherwise call it.
    """
    silence_telemetry()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    api, password = f"http://127.0.0.1:{port}/api", f"ifsce:{secrets.token_urlsafe()}"
    env = {"PREFECT_SERVER_API_AUTH_STRING": password, "PREFECT_SERVER_UI_ENABLED": "false"}
    server = lifeline.spawn("ifsce.flows.server", str(port), env=env)
    try:
        from prefect import settings

        _await_port(server, port)
        # Links to the run must outlast this server, so they lead to where `prefect server start` listens.
        client: dict[Any, str] = {settings.PREFECT_API_URL: api, settings.PREFECT_API_AUTH_STRING: password}
        with settings.temporary_settings(client | {settings.PREFECT_UI_URL: "http://127.0.0.1:4200"}):
            try:
                yield api
            finally:
                _flush()
    finally:
        lifeline.end(server, grace=10)


def _flush() -> None:
    """Prefect sends logs and events from threads, and its server makes task runs of them a little later."""
    from prefect import get_client
    from prefect.client.schemas.sorting import FlowRunSort, TaskRunSort
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all(timeout=_FLUSH_SECONDS)
    EventsWorker.drain_all(timeout=_FLUSH_SECONDS)
    deadline = time.monotonic() + _FLUSH_SECONDS
    with get_client(sync_client=True) as client:
        for run in client.read_flow_runs(sort=FlowRunSort.START_TIME_DESC, limit=1):
            while run.state and run.state.is_completed() and time.monotonic() < deadline:
                tasks = client.read_task_runs(sort=TaskRunSort.EXPECTED_START_TIME_DESC, limit=1)
                if any(
                    t.flow_run_id == run.id and t.name.startswith("publish") and t.end_time for t in tasks
                ):
                    break
                time.sleep(0.1)


def _await_port(server: lifeline.Child, port: int) -> None:
    """uvicorn binds its port once the application is ready."""
    deadline = time.monotonic() + _START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
            return
        time.sleep(0.1)
    raise IfsceError("The embedded Prefect server did not start; see its messages above.")
