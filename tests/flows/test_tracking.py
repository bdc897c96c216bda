"""Runs on a real Prefect server."""

import json
import os
import subprocess
import sys

from tests.scenes import command, table

# It starts a server on the database that `--track` wrote, runs once more with the server configured and once
# as a user's own flow would, and prints what the server then knows.
INSPECT = """
import json, os, subprocess, sys
from ifsce.flows.tracking import embedded_server

photos, out = sys.argv[1:]
with embedded_server() as api:
    import httpx
    from prefect import get_client
    from prefect.settings import PREFECT_API_AUTH_STRING
    from ifsce.flows import segment_collection
    from tests.scenes import wait_for

    env = os.environ | {"PREFECT_API_URL": api, "PREFECT_API_AUTH_STRING": PREFECT_API_AUTH_STRING.value()}
    command = [sys.executable, "-m", "ifsce", "run", photos, "--out", out, "-k", "3"]
    subprocess.run(command, env=env, check=True, capture_output=True)
    summary = segment_collection(photos, out, {"k": 2, "workers": 0})
    with get_client(sync_client=True) as client:
        def finished_tasks():
            tasks = [task for task in client.read_task_runs() if task.state_name == "Completed"]
            return len(tasks) >= 12 and tasks
        tasks = sorted(wait_for(finished_tasks, 60), key=lambda task: task.start_time)
        runs = [
            [run.state_name, [task.name.split("-")[0] for task in tasks if task.flow_run_id == run.id]]
            for run in client.read_flow_runs()
        ]
    stranger = httpx.post(f"{api}/flow_runs/filter", trust_env=False).status_code
print(json.dumps({"runs": runs, "stranger": stranger, "stages": summary["stages"]}))
"""


def test_the_flow_and_its_tasks_are_recorded(photos, out, tmp_path, pytestconfig):
    env = os.environ | {"PREFECT_HOME": str(tmp_path / "prefect")}
    tracked = command("run", photos, "--out", out, "-k", 3, "--track", env=env)
    assert tracked.returncode == 0, tracked.stderr
    assert len(table(out)) == 5
    program = [sys.executable, "-c", INSPECT, photos, out]
    done = subprocess.run(program, env=env, capture_output=True, text=True, cwd=pytestconfig.rootpath)
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert seen["runs"] == [["Completed", ["discover", "plan", "segment", "publish"]]] * 3
    assert seen["stranger"] == 401
    assert seen["stages"]["histogram"] == {"computed": 0, "reused": 5}
