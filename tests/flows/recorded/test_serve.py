"""`ifsce serve`, with real servers, schedules and signals."""

import json
import os
import re
import signal
import subprocess
import sys
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import httpx
import psutil

from ifsce.flows.recording.serving import checked_parameters
from tests.scenes import save, scene, table
from tests.servers import Api, Background, held, recorded, soon


def add(photos, number):
    save(photos.parent / "arriving.png", scene(number)).rename(photos / f"{number}.png")


def test_a_schedule_takes_in_new_files_and_leaves_nothing_when_killed(server, out, tmp_path):
    home, photos = tmp_path / "prefect", tmp_path / "photos"
    photos.mkdir()
    (tmp_path / "settings.toml").write_text("k = 2\nworkers = 0")
    arguments = ("serve", "photos", "--out", "out", "--every", 4, "--config", "settings.toml")
    with Background(tmp_path / "log", *arguments, env=server.own_home(home), cwd=tmp_path) as serve:
        address = re.search(r"http://127\.0\.0\.1:\d+", serve.says("Prefect's UI"))[0]
        (tmp_path / "settings.toml").unlink()
        serve.says("NoImages")
        add(photos, 1)
        serve.says("Completed: 1 ok (1 segmented, 0 reused)")
        add(photos, 2)
        assert "Next tick: " in serve.says("Completed: 2 ok (1 segmented, 1 reused)")
        with held(out):
            assert [(row["path"], row["k"]) for row in table(out)] == [("1.png", "2"), ("2.png", "2")]
            secret = home / "ifsce" / "password"
            password = secret.read_text().strip()
            api = Api(f"{address}/api", password)
            done = [run for run in api.runs(out, "COMPLETED") if run["state_name"] == "Completed"]
            assert [run["auto_scheduled"] for run in done[:2]] == [True, True]
            assert done[0]["parameters"]["inputs"] == [str(photos)]

            with httpx.Client(base_url=address, headers={"Origin": "http://a.test"}, trust_env=False) as page:
                assert page.get("/v2/").status_code == 200
                stranger = page.post("/api/flow_runs/filter")
            assert stranger.status_code == 401
            assert "access-control-allow-origin" not in stranger.headers
            assert secret.stat().st_mode & 0o077 == 0
            sockets = serve.child("server").net_connections()
            assert {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN} == {"127.0.0.1"}

            serve.says("waiting for it to end")
            serve.stop(signal.SIGKILL)
    assert recorded(home, out, "SELECT state_name FROM run WHERE start_time ORDER BY start_time")[-1] == (
        "Crashed",
    )
    assert password not in serve.output
    assert not any(password.encode() in file.read_bytes() for file in home.glob("prefect.db*"))


def test_ticks_never_overlap_or_pile_up_whatever_is_killed(server, photos, tmp_path):
    ours, theirs = tmp_path / "a" / "out", tmp_path / "b" / "out"
    zone = ZoneInfo("Asia/Kolkata")
    hour = (datetime.now(zone).hour + 12) % 24
    nightly = ("--cron", f"15 {hour} * * *")

    def start(log, out, *when):
        env = server.env | {"TZ": zone.key}
        return Background(tmp_path / log, "serve", photos, "--out", out, *when, env=env)

    def planned(out):
        return [datetime.fromisoformat(run["expected_start_time"]) for run in server.runs(out, "SCHEDULED")]

    def overdue():
        return [moment for moment in planned(ours) if moment < datetime.now(UTC)]

    def states():
        return [run["state_name"] for run in server.runs(ours, "PENDING", "RUNNING", "CRASHED", "CANCELLED")]

    with held(ours), start("first", ours, "--every", 2) as first, start("other", theirs, *nightly) as other:
        assert f" {hour:02}:15:00" in other.says("the first is at")
        assert {f"{moment.astimezone(zone):%H:%M}" for moment in soon(lambda: planned(theirs))} == {
            f"{hour:02}:15"
        }

        first.says("waiting for it to end")
        earliest = min(soon(overdue))
        soon(lambda: min(overdue()) > earliest)
        assert states() == ["Running"]
        first.child("tick").kill()
        first.says("Crashed: Its process ended with status -9")
        (second,) = soon(lambda: server.runs(ours, "RUNNING"))
        server.post(f"/flow_runs/{second['id']}/set_state", state={"type": "CANCELLING"})
        first.says("Cancelled: It was stopped")

        soon(lambda: len(states()) == 3 and len(first.process.children()) == 2)
        first.child("watcher").kill()  # as a power cut would
        first.stop(signal.SIGKILL)
        server.post(f"/deployments/{second['deployment_id']}/create_flow_run")
        soon(lambda: len(overdue()) > 2)
        with start("again", ours, *nightly) as again:
            assert second["deployment_id"] in again.says("Prefect's UI")
            again.says("the first is at")
            assert overdue() == []
            assert sorted(states()) == ["Cancelled", "Cancelled", "Crashed", "Crashed"]
            assert again.stop(signal.SIGTERM) == 0
        (deployment,) = server.post(
            "/deployments/filter", deployments={"id": {"any_": [second["deployment_id"]]}}
        )
        assert deployment["paused"]

        assert {run["state_name"] for run in server.runs(theirs)} == {"Scheduled"}
        assert other.stop(signal.SIGINT) == 130
    assert "Traceback" not in first.output + other.output + again.output


WRONG_CALLS = {
    "is required": [],
    "not allowed with": ["--every", "5", "--cron", "* * * * *"],
    "five fields": ["--cron", "61 * * * *"],
    "never comes": ["--cron", "0 0 30 2 *"],
    "number of seconds": ["--every", "0"],
    "not '5m'": ["--every", "5m"],
    "k must be": ["--every", "5", "-k", "0"],
    "given as --mask": ["--every", "5", "--mask", "absent"],
    "config file": ["--every", "5", "--config", "absent.toml"],
    "absent does not exist": ["absent", "--every", "5"],
    "is not a folder": ["--every", "5", "--out", "file"],
    "not UTF-8": ["--every", "5", "--out", "caf\udce9"],
    "so many inputs": [*["empty"] * 12_000, "--every", "5"],
}

CALLS = """
import json, sys
from ifsce.cli.main import main
print(json.dumps([main(["serve", "--out", "out", "empty", *call]) for call in json.load(sys.stdin)]))
"""


def test_a_wrong_call_gets_one_sentence_before_anything_starts(tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "file").touch()
    done = subprocess.run(
        [sys.executable, "-c", CALLS],
        input=json.dumps(list(WRONG_CALLS.values())),
        env=os.environ | {"PREFECT_SERVER_API_PORT": "0"},
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert json.loads(done.stdout) == [2] * len(WRONG_CALLS)
    for words, line in zip(WRONG_CALLS, done.stderr.splitlines(), strict=True):
        assert words in line
    assert sorted(path.name for path in tmp_path.iterdir()) == ["empty", "file"]


def test_a_grid_of_zones_is_no_path(photos, out):
    assert (
        checked_parameters([str(photos)], str(out), {"zones": "grid:2x3"})["settings"]["zones"] == "grid:2x3"
    )
