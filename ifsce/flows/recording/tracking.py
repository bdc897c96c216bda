"""Where a run is recorded: on the Prefect server that the user has configured, or on an embedded one."""

import os
import re
import secrets
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ifsce.errors import IfsceError, UsageError
from ifsce.processes import lifeline
from ifsce.storage.backends.locations import resolved
from ifsce.storage.store.checksums import digest
from ifsce.storage.store.commits import Store

if TYPE_CHECKING:
    import httpx

_NO_TELEMETRY = {
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "DO_NOT_TRACK": "1",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
}
_IDENTITY = "runs/identity"
_STOP_SECONDS = 10


class Embedded(NamedTuple):
    process: lifeline.Child
    password_source: str


embedded: ContextVar[Embedded | None] = ContextVar("embedded", default=None)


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

    # A flow of the user's may be running on Prefect's temporary server, which is in no setting.
    return bool(get_current_settings().api.url) or inside_a_flow()


def inside_a_flow() -> bool:
    from prefect.context import FlowRunContext, TaskRunContext

    return bool(FlowRunContext.get() or TaskRunContext.get())


def name_of(store: Store) -> str:
    """OUT's name in Prefect, as a tag, a deployment and an artifact's key.

    A path alone could name folders on two machines, and an id alone would be shared with a copy.
    """
    if store.folder.entry(_IDENTITY) is None:
        store.folder.create(_IDENTITY, secrets.token_hex(16).encode())
    location = resolved(store.folder.location)
    words = re.findall(r"[a-z0-9]+", location.split("/")[-2].lower()[:40])
    return "-".join([*words, digest(store.folder.read(_IDENTITY) + ascii(location).encode())[:8]])


def environment() -> dict[str, str]:
    """What points another process at the server that this one uses."""
    from prefect.settings import get_current_settings

    return get_current_settings().to_environment_variables(exclude_unset=True)


def check_api() -> None:
    """Make one request that needs the right address and credentials."""
    import httpx
    from prefect import get_client

    try:
        with get_client(sync_client=True) as client:
            client.read_flows(limit=1)
    except httpx.HTTPError as error:
        raise UsageError(
            f"{trouble(error)}; start it, or correct PREFECT_API_URL and its credentials, or unset them."
        ) from None
    except httpx.InvalidURL, ValueError:
        raise UsageError(
            "PREFECT_API_URL does not lead to a Prefect API; it should look like http://HOST:4200/api."
        ) from None


def trouble(error: httpx.HTTPError) -> str:
    import httpx
    from prefect.settings import get_current_settings

    server = f"The Prefect server at {_without_credentials(get_current_settings().api.url)}"
    if isinstance(error, httpx.HTTPStatusError):
        return f"{server} answers {error.response.status_code} {error.response.reason_phrase}"
    return f"{server} cannot be reached ({str(error).rstrip('.') or type(error).__name__})"


def directions(page: str) -> str:
    """A sentence that leads to a page of the UI. It holds no password, since logs would keep that."""
    from prefect.settings import get_current_settings

    address = f"{_without_credentials(get_current_settings().ui_url)}/{page}"
    login = f" (the password is in {server.password_source})" if (server := embedded.get()) else ""
    return f"Prefect's UI: {address}{login}"


def _without_credentials(url: str | None) -> str:
    return re.sub(r"[^/]*@", "", url or "", count=1).rstrip("/")


@contextmanager
def embedded_server() -> Iterator[str]:
    """Run a Prefect server on the user's own Prefect database, and point this process at it.

    It listens on loopback, and wants a password, since any web page could otherwise call it.
    """
    silence_telemetry()
    from filelock import FileLock
    from prefect import settings

    current = settings.get_current_settings()
    folder = current.home / "ifsce"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as stack:
        with FileLock(folder / "start.lock"):  # two servers must not both make the database
            if current.server.api.auth_string and current.server.api.auth_string.get_secret_value():
                password = current.server.api.auth_string.get_secret_value()
                source = "PREFECT_SERVER_API_AUTH_STRING"
            else:
                password, source = _password(folder / "password"), str(folder / "password")
            env = {
                "PREFECT_SERVER_API_AUTH_STRING": password,
                "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": "none",
                "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
                "PREFECT_SERVER_UI_API_URL": "/api",  # which holds through a tunnel too
                "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
                "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(folder / "ui"),  # and not in site-packages
            }
            port = str(current.server.api.port)
            server = lifeline.spawn("ifsce.flows.recording.server", port, env=env, stdout=subprocess.PIPE)
            stack.callback(lifeline.end, server, grace=_STOP_SECONDS)
            if not (address := lifeline.answer_of(server)):
                raise IfsceError("The embedded Prefect server did not start; see its messages above.")
        client: dict[Any, str] = {
            settings.PREFECT_API_URL: f"{address}/api",
            settings.PREFECT_API_AUTH_STRING: password,
            settings.PREFECT_UI_URL: address,
        }
        stack.enter_context(settings.temporary_settings(client))
        stack.callback(embedded.reset, embedded.set(Embedded(server, source)))
        yield f"{address}/api"


def _password(file: Path) -> str:
    """It is kept, so that a browser stays logged in from one start to the next."""
    file.touch(mode=0o600)
    if not file.read_text().strip():
        file.write_text(f"ifsce:{secrets.token_urlsafe()}\n")
    return file.read_text().strip()
