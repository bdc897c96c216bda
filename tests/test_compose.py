"""docker-compose.yml, without a Docker engine."""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
import yaml

from tests.scenes import save, scene, table
from tests.servers import Api, soon

ROOT = Path(__file__).parents[1]


def test_services_are_checked_unprivileged_and_on_loopback():
    text = (ROOT / "docker-compose.yml").read_text()
    services = yaml.safe_load(text)["services"]
    for service in services.values():
        assert service["healthcheck"]["test"]
        assert not re.search(r"root|(^|:-?)0\b", service["user"])
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))
    assert [name for name, service in services.items() if "ports" in service] == ["prefect"]
    assert set(re.findall(r"\$\{\w*PASSWORD(..)", text)) == {":?"}  # required, and so without a default


class Rehearsal:
    """The services as local processes. Only hosts, ports and folders are changed, to ones of this machine."""

    def __init__(self, services, folder, stack):
        self.services, self.folder, self.stack = services, folder, stack
        self.ports = {port: _free_port() for port in ("4200", "5432", "8786", "8787", "8790")}
        self.image = dict(re.findall(r"(\w+)=(\S+)", (ROOT / "Dockerfile").read_text().split("\nENV ")[1]))
        del self.image["PATH"], self.image["NUMBA_CACHE_DIR"]

    def local(self, text):
        text = re.sub(r"0\.0\.0\.0|(?<=//)(prefect|scheduler)(?=:)", "127.0.0.1", text)
        text = re.sub(rf"\b({'|'.join(self.ports)})\b", lambda port: self.ports[port[0]], text)
        return re.sub(r"^/(data|home)/", rf"{self.folder}/\1/", text)

    def environment(self, name):
        given = self.image | self.services[name].get("environment", {})
        given = {key: "127.0.0.1" if key.endswith("_HOST") else self.local(given[key]) for key in given}
        tools = os.pathsep.join([str(Path(sys.executable).parent), *_postgres_folder(), os.environ["PATH"]])
        return os.environ | given | {"PATH": tools, "PREFECT_HOME": str(self.folder / "home" / name)}

    def start(self, name, *more, **options):
        service, env = self.services[name], self.environment(name)
        log = self.folder / f"{name}.log"
        file = self.stack.enter_context(log.open("a"))
        command = [*map(self.local, service["command"]), *more]
        process = psutil.Popen(command, env=env, cwd=self.folder, stdout=file, stderr=file, **options)
        self.stack.callback(process.wait, 120)
        self.stack.callback(lambda: process.poll() is None and process.terminate())
        check = [*map(self.local, service["healthcheck"]["test"][1:])]

        def healthy():
            assert process.poll() is None, log.read_text()
            return subprocess.run(check, env=env, capture_output=True).returncode == 0

        soon(healthy, pause=3)
        return process, check

    def start_postgres(self):
        """What the image's entry point does with its variables. Postgres refuses to run as root."""
        env, data = self.environment("postgres"), self.folder / "database"
        user = {"user": "nobody"} if os.geteuid() == 0 else {}
        data.mkdir()
        if user:
            shutil.chown(data, "nobody")
        (self.folder / "password").write_text(env["POSTGRES_PASSWORD"])
        owner = ["--username", env["POSTGRES_USER"]]
        initdb = ["initdb", data, *owner, "--auth", "scram-sha-256", "--pwfile", "password"]
        subprocess.run(initdb, env=env, cwd=self.folder, check=True, **user)
        port = self.ports["5432"]
        self.start("postgres", "-D", data, "-h", "127.0.0.1", "-p", port, "-k", "", **user)
        createdb = ["createdb", "-h", "127.0.0.1", "-p", port, *owner, env["POSTGRES_DB"]]
        subprocess.run(createdb, env=env | {"PGPASSWORD": env["POSTGRES_PASSWORD"]}, check=True)


def _postgres_folder():
    """Debian keeps the server's programs off the PATH."""
    return [str(folder) for folder in Path("/usr/lib/postgresql").glob("*/bin")]


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return str(probe.getsockname()[1])


@pytest.mark.skipif("IFSCE_COMPOSE" not in os.environ, reason="set IFSCE_COMPOSE to 'docker compose'")
def test_the_services_own_commands_work_together():
    given = {"PASSWORD": "one", "DATABASE_PASSWORD": "t/w@o", "SCHEDULE": "--every 20", "SETTINGS": "-k 3"}
    config = subprocess.run(
        [*shlex.split(os.environ["IFSCE_COMPOSE"]), "--env-file", os.devnull, "config", "--format", "json"],
        env=os.environ | {f"IFSCE_{name}": value for name, value in given.items()},
        cwd=ROOT,
        stdout=subprocess.PIPE,
        check=True,
    )
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)
        photos, out = folder / "data" / "input", folder / "data" / "out"
        for needed in (photos, out, folder / "home" / "ifsce"):
            needed.mkdir(parents=True)
        for number in range(4):
            save(photos / f"{number}.png", scene(number))
        rehearsal = Rehearsal(json.loads(config.stdout)["services"], folder, stack)
        rehearsal.start_postgres()
        rehearsal.start("prefect")
        rehearsal.start("scheduler")
        for _ in range(2):
            rehearsal.ports["8790"] = _free_port()
            rehearsal.start("worker", "--host", "127.0.0.1")
        flow, check = rehearsal.start("flow")

        def says(words):
            soon(lambda: "Failed" in (text := (folder / "flow.log").read_text()) or words in text)
            assert words in (folder / "flow.log").read_text()

        says("Completed: 4 ok (4 segmented, 0 reused)")
        save(folder / "late.png", scene(9)).rename(photos / "late.png")
        says("Completed: 5 ok (1 segmented, 4 reused)")
        assert {row["k"] for row in table(out)} == {"3"}
        env = rehearsal.environment("flow")
        api = Api(env["PREFECT_API_URL"], env["PREFECT_API_AUTH_STRING"])
        assert len(api.runs(out, "COMPLETED")) >= 2
        assert not list(folder.rglob("prefect.db"))
        assert "Receive client connection" in (folder / "scheduler.log").read_text()
        flow.terminate()
        assert flow.wait(120) == 0
        assert subprocess.run(check, env=env, capture_output=True).returncode != 0
