"""The process of one tick of `ifsce serve`. Its argument is the id of the flow run."""

import sys
from uuid import UUID

from ifsce.processes.lifeline import Lifeline


def _run(run_id: UUID) -> None:
    from prefect.engine import handle_engine_signals
    from prefect.flow_engine import load_flow_run, run_flow

    from ifsce.flows.collection import logs_to_api_only, segment_collection

    with logs_to_api_only(), handle_engine_signals(run_id):
        run_flow(segment_collection, flow_run=load_flow_run(run_id), return_type="state")


if __name__ == "__main__":
    Lifeline()
    _run(UUID(sys.argv[1]))
