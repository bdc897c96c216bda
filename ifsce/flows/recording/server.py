"""The process of the embedded Prefect server. Its argument is the port to prefer.

Once it is ready, it answers with its address.
"""

import socket
import sys

from ifsce.processes.lifeline import Lifeline


def _serve(lifeline: Lifeline, port: int) -> None:
    import uvicorn
    from prefect.server.api.server import create_app

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            if self.started:
                lifeline.answer(f"http://127.0.0.1:{listener.getsockname()[1]}")

    # An open tab of the UI must not hold up the end.
    config = uvicorn.Config(create_app(), log_level="error", timeout_graceful_shutdown=2)
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError:
        listener = socket.create_server(("127.0.0.1", 0))
    Server(config).run([listener])


if __name__ == "__main__":
    _serve(Lifeline(), int(sys.argv[1]))
