"""A Dask preload that keeps one broken TLS connection from breaking all the others in its process.

OpenSSL needs its queue of errors emptied before each read or write, and Python's `ssl` does not do that.
So after one write to a peer that has gone, healthy connections report a broken pipe.
"""

import ssl
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps


def _with_no_stale_error[**P, R](method: Callable[P, R]) -> Callable[P, R]:
    spare = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)

    @wraps(method)
    def call(*arguments: P.args, **keywords: P.kwargs) -> R:
        with suppress(ssl.SSLError):
            spare.set_ciphers("")  # which fails, and empties the queue
        return method(*arguments, **keywords)

    return call


@cache
def mend() -> None:
    for name in ("do_handshake", "read", "send"):
        setattr(ssl.SSLSocket, name, _with_no_stale_error(getattr(ssl.SSLSocket, name)))


def dask_setup(_server: object) -> None:
    """Dask calls this as a scheduler, nanny or worker starts."""
    mend()
