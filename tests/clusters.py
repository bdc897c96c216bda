"""Dask clusters as users start them, from Dask's own commands, on loopback."""

import json
import os
import subprocess
import sys
from contextlib import suppress

from tests.scenes import wait_for


class Cluster:
    def __init__(self, folder, protocol="tcp", env=None):
        self.file = folder / "scheduler.json"
        self.processes = []
        self._folder, self._protocol = folder, protocol
        self.scheduler = self._start("scheduler", "--port", "0", env=env)

    def _start(self, role, *arguments, env=None):
        program = [sys.executable, "-m", f"distributed.cli.dask_{role}", *arguments]
        program += ["--scheduler-file", self.file, "--protocol", self._protocol, "--host", "127.0.0.1"]
        program += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        options = {"env": os.environ | (env or {}), "cwd": self._folder, "stderr": subprocess.DEVNULL}
        self.processes.append(subprocess.Popen(program, **options))
        return self.processes[-1]

    def add_worker(self, env=None):
        return self._start("worker", "--no-nanny", "--nthreads", "1", env=env)

    @property
    def address(self):
        def written():
            with suppress(OSError, ValueError):
                return json.loads(self.file.read_text())["address"]

        return wait_for(written)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
            process.wait()
