"""Runs on a real Prefect server."""

import json
import signal
import socket
import subprocess
import sys

from markdown_it import MarkdownIt

from ifsce.flows.recording.tracking import name_of
from ifsce.storage.backends.locations import open_folder
from ifsce.storage.store.commits import Store
from tests.scenes import command, table
from tests.servers import Background, held, recorded

MARKUP = "![a](b) *c* <b>d `e|f``` www.example.com\n# g.png"


def test_a_tracked_run_leaves_its_tasks_progress_summary_and_failures(server, photos, out, tmp_path):
    (photos / MARKUP).write_text("not an image")
    home = tmp_path / "prefect"
    done = command("run", photos, "--out", out, "-k", 3, "--workers", 0, "--track", env=server.own_home(home))
    assert done.returncode == 1, done.stderr
    assert "Prefect's UI: http://127.0.0.1:" in done.stderr
    assert " | " not in done.stderr  # no line of Prefect's own

    ((state, message),) = recorded(
        home, out, "SELECT s.name, s.message FROM run JOIN flow_run_state s ON s.id = run.state_id"
    )
    assert state == "Completed"
    assert message.startswith("5 ok, 1 failed (5 segmented, 0 reused)")

    def parts(table, columns):
        return recorded(home, out, f"SELECT {columns} FROM {table} t JOIN run ON run.id = t.flow_run_id")

    tasks = {name.split("-")[0]: state for name, state in parts("task_run", "t.name, t.state_name")}
    assert {"discover", "plan", "segment", "publish"} <= set(tasks)
    assert set(tasks.values()) == {"Completed"}

    shown = MARKUP.replace("\n", "\\n")
    (reason,) = [row["reason"] for row in table(out) if row["status"] == "failed"]
    assert (f"{shown} failed: {reason}",) in parts("log", "t.message")
    artifacts = {kind: json.loads(str(data)) for kind, data in parts("artifact", "t.type, t.data")}
    assert artifacts["progress"] == 100
    page = MarkdownIt("commonmark").enable("table").parse(artifacts["markdown"])
    assert [token.type for token in page if "www.example" in token.content] == ["code_block"]
    assert f"{shown} {reason}" in " ".join(artifacts["markdown"].split())


OWN_FLOW = """
import json, sys
import ifsce
from ifsce.flows import segment_collection
from prefect import flow

photos, out = sys.argv[1:]

@flow
def mine():
    first = ifsce.run(photos, out, k=3, workers=0).summary
    return first, segment_collection(photos, out, {"k": 2, "workers": 0})

print(json.dumps(mine()))
"""


def test_it_runs_inside_a_flow_of_the_users(server, photos, out):
    program = [sys.executable, "-c", OWN_FLOW, photos, out]
    done = subprocess.run(program, env=server.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    first, second = json.loads(done.stdout)
    assert first["stages"]["histogram"] == {"computed": 5, "reused": 0}
    assert second == json.loads((out / "run.json").read_text())
    assert second["stages"]["histogram"] == {"computed": 0, "reused": 5}
    runs = server.runs(out)
    assert all(run["parent_task_run_id"] for run in runs)
    assert {artifact["type"] for artifact in server.of(runs[1], "artifacts")} == {"progress", "markdown"}
    assert [run["state_name"] for run in runs] == ["Completed"] * 2


def test_a_killed_run_does_not_stay_running(server, photos, out, tmp_path):
    arguments = ("run", photos, "--out", out, "-k", 3, "--workers", 0)
    with held(out), Background(tmp_path / "log", *arguments, env=server.env) as waiting:
        waiting.says("waiting for it to end")
        assert [run["state_name"] for run in server.runs(out)] == ["Running"]
        waiting.stop(signal.SIGKILL)
    (killed,) = server.runs(out)
    assert killed["state_name"] == "Crashed"

    # A power cut takes the watcher too. A run that is only waiting for OUT has no tag yet, and is left alone.
    tag = name_of(Store(open_folder(out)))
    for tags in ([tag], []):
        run = {"flow_id": killed["flow_id"], "parameters": killed["parameters"], "tags": tags}
        server.post("/flow_runs/", state={"type": "RUNNING"}, **run)
    assert command(*arguments, env=server.env).returncode == 0
    assert [run["state_name"] for run in server.runs(out)] == ["Crashed", "Crashed", "Running", "Completed"]
    assert server.runs(out)[-1]["tags"] == [tag]


ELSEWHERE = """
import sys
from ifsce.cli.main import main
from prefect.settings import PREFECT_API_AUTH_STRING, temporary_settings, PREFECT_API_URL

photos, out, closed = sys.argv[1:]
for wrong in [{PREFECT_API_URL: closed}, {PREFECT_API_URL: "127.0.0.1"}, {PREFECT_API_AUTH_STRING: "a:b"}]:
    with temporary_settings(wrong):
        assert main(["run", photos, "--out", out]) == 2
        assert main(["serve", photos, "--out", out, "--every", "60"]) == 2
"""


def test_a_server_that_cannot_be_used_gets_one_sentence(server, photos, out):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}/api"
        program = [sys.executable, "-c", ELSEWHERE, photos, out, f"http://me:secret@{address}"]
        done = subprocess.run(program, env=server.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    lines = done.stderr.splitlines()
    assert lines[::2] == lines[1::2]
    unreachable, malformed, refused = lines[::2]
    assert f"http://{address} cannot be reached" in unreachable
    assert "PREFECT_API_URL" in malformed
    assert "401 Unauthorized" in refused
    assert not out.exists()
