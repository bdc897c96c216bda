"""The process of the embedded Prefect server. Its argument is the port."""

import sys

from ifsce.flows.lifeline import Lifeline

if __name__ == "__main__":
    Lifeline()
    import uvicorn

    uvicorn.run(
        "prefect.server.api.server:create_app",
        factory=True,
        host="127.0.0.1",
        port=int(sys.argv[1]),
        log_level="error",
    )
