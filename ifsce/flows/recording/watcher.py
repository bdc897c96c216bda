"""The process that waits beside a flow run, to tell Prefect if it is killed. Its argument is the run's id."""

import sys
from contextlib import suppress
from uuid import UUID

from ifsce.processes.lifeline import Lifeline


def _report_death() -> None:
    import httpx
    from prefect import get_client

    from ifsce.flows.recording import orphans

    with suppress(httpx.HTTPError), get_client(sync_client=True) as client:
        orphans.close(client, UUID(sys.argv[1]), orphans.killed())


if __name__ == "__main__":
    Lifeline(last_act=_report_death).listen()
