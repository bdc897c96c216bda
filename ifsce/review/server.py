"""Listening on loopback until the user stops it."""

import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import uvicorn

from ifsce.errors import UsageError
from ifsce.review.guard import Guard
from ifsce.review.routes import Review
from ifsce.storage.backends.locations import Location, open_folder

_USUAL_PORT = 8765  # so that a tunnel, and the browser's theme, serve the next start too


class Listening(NamedTuple):
    address: str  # with the token
    server: uvicorn.Server
    listener: socket.socket

    def serve(self) -> None:
        """Until it is interrupted, or `server.should_exit` is set."""
        self.server.run([self.listener])


@contextmanager
def listening(out: Location, port: int | None = None) -> Iterator[Listening]:
    """Requests to the address wait until it is served. Port 0 is any that is free."""
    review, token = Review(open_folder(out)), secrets.token_urlsafe(24)
    config = uvicorn.Config(
        Guard(review.app, token),
        log_level="error",
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        timeout_graceful_shutdown=2,
    )
    try:
        with _listener(port) as listener:
            address = f"http://127.0.0.1:{listener.getsockname()[1]}/?token={token}"
            yield Listening(address, uvicorn.Server(config), listener)
    finally:
        review.close()


def _listener(port: int | None) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", _USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return socket.create_server(("127.0.0.1", 0))
        raise UsageError(f"Port {port} is taken or not allowed; choose another, or leave it out.") from error
