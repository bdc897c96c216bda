"""Who may ask: only the holder of the token, and only by a name of this machine.

The token comes with every request and is never a cookie, since browsers send a cookie to every port of a
host. Any port is accepted in `Host`, because an SSH tunnel may have another at its near end.
"""

import re
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", re.IGNORECASE)
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class Guard:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = self._refusal(Request(scope))
        await (PlainTextResponse(refusal, 403) if refusal else self._app)(scope, receive, with_headers)

    def _refusal(self, request: Request) -> str:
        host = request.headers.get("host", "")
        if not _LOOPBACK.fullmatch(host):
            return "ifsce review answers only at localhost or 127.0.0.1; from elsewhere, use an SSH tunnel."
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return "ifsce review answers only its own page."
        if not secrets.compare_digest(request.query_params.get("token", "").encode(), self._token.encode()):
            return (
                "Open the whole address that ifsce review printed, with its token. Each start has a new one."
            )
        return ""
