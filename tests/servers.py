"""A real Prefect server for the tests, and commands in the background."""

import json
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress

import httpx
import psutil

from ifsce.storage.backends.locations import open_folder
from ifsce.storage.store.commits import Store
from ifsce.storage.store.heartbeat import exclusive
from tests.scenes import COMMAND, wait_for

_HOLD = """
import json, sys
from ifsce.flows.recording import tracking
with tracking.embedded_server():
    print(json.dumps(tracking.environment()), flush=True)
    sys.stdin.read()
"""


def soon(condition, pause=0.4):
    """`wait_for`, for a condition that costs the server something."""
    return wait_for(lambda: condition() or time.sleep(pause), 240)


def held(out):
    """While this is held, a run waits, and so stands for a long one."""
    store = Store(open_folder(out))
    store.create()
    return exclusive(store, lambda: None)


class Api:
    def __init__(self, url, password):
        self.url, self._login = url, tuple(password.split(":", 1))

    def post(self, path, **body):
        def answered():
            answer = httpx.post(self.url + path, json=body, auth=self._login, timeout=60, trust_env=False)
            return answer.status_code != 503 and answer  # Prefect's way to say that SQLite is busy

        return soon(answered).raise_for_status().json()

    def runs(self, out, *types):
        """The flow runs on an OUT, the earliest first, in any of these types of state."""
        state = {"state": {"type": {"any_": types}}} if types else {}
        found = self.post("/flow_runs/filter", flow_runs=state, sort="EXPECTED_START_TIME_ASC")
        return [run for run in found if run["parameters"].get("out") == str(out)]

    def of(self, run, kind):
        """A run's `artifacts` or `task_runs`."""
        return self.post(f"/{kind}/filter", flow_runs={"id": {"any_": [run["id"]]}})


class Server(Api):
    """One that a command finds configured, given `env`."""

    def __init__(self, home, settings):
        super().__init__(settings["PREFECT_API_URL"], settings["PREFECT_API_AUTH_STRING"])
        self.home, self.env = home, os.environ | settings

    def own_home(self, home):
        """The environment of a command that starts a server of its own, spared the making of a database."""
        home.mkdir()
        with closing(sqlite3.connect(self.home / "prefect.db")) as ours:
            ours.execute("VACUUM INTO ?", [str(home / "prefect.db")])
        return _unconfigured(home)


def _unconfigured(home):
    return os.environ | {"PREFECT_HOME": str(home), "PREFECT_SERVER_API_PORT": "0"}


@contextmanager
def prefect_server(home):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", _HOLD], env=_unconfigured(home), **pipes) as holder:
        yield Server(home, json.loads(holder.stdout.readline()))


def recorded(home, out, query):
    """Rows from a database whose server has gone. `run` holds the flow runs on an OUT."""
    runs = "WITH run AS (SELECT * FROM flow_run WHERE json_extract(parameters, '$.out') = ?) "
    with closing(sqlite3.connect(home / "prefect.db")) as database:
        return database.execute(runs + query, [str(out)]).fetchall()


class Background:
    def __init__(self, log, *arguments, **options):
        self._log = log
        with log.open("w") as file:
            self.process = psutil.Popen([*COMMAND, *map(str, arguments)], stdout=file, stderr=file, **options)

    @property
    def output(self):
        return self._log.read_text()

    def says(self, words):
        """Wait for a line with these words."""
        soon(lambda: words in self.output or self.process.poll() is not None)
        assert words in self.output
        return next(line for line in self.output.splitlines() if words in line)

    def child(self, module):
        (found,) = [
            child for child in self.process.children() if f"ifsce.flows.recording.{module}" in child.cmdline()
        ]
        return found

    def stop(self, signal):
        """Return the exit status, once every process that the command had started is gone."""
        family = self.process.children(recursive=True)
        self.process.send_signal(signal)
        status = self.process.wait(120)
        wait_for(lambda: not any(map(_is_alive, family)))
        return status

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            self.process.kill()
            self.process.wait()


def _is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
