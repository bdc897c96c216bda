"""Runs on a cluster that the user has started."""

import shutil
import socket
import sys
import time
from pathlib import Path

import dask.config
import pytest
import trustme
from distributed import Client

import ifsce
from ifsce import dask_tls
from ifsce.flows.driver import Driver
from ifsce.settings import RunSettings
from tests.clusters import Cluster
from tests.flows.running import IMAGES, started
from tests.scenes import committed, published, wait_for


def without_ifsce(folder):
    """The environment of a machine where it is not installed."""
    (folder / "bare").mkdir(exist_ok=True)
    (folder / "bare" / "ifsce.py").write_text("raise ModuleNotFoundError('No module named ifsce')")
    return {"PYTHONPATH": str(folder / "bare")}


def test_tls_with_workers_that_join_and_leave(many, out, undisturbed, tmp_path, monkeypatch, gate):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "node.pem")
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TLS__CA_FILE", str(tmp_path / "ca.pem"))
    for role in "SCHEDULER", "WORKER", "CLIENT":
        monkeypatch.setenv(f"DASK_DISTRIBUTED__COMM__TLS__{role}__CERT", str(tmp_path / "node.pem"))
    for role in "SCHEDULER", "WORKER":  # as a file, since the scheduler has no ifsce
        monkeypatch.setenv(f"DASK_DISTRIBUTED__{role}__PRELOAD", repr([dask_tls.__file__]))
    with Cluster(tmp_path, "tls", env=without_ifsce(tmp_path)) as cluster:
        assert cluster.address.startswith("tls://")
        with started(many, out, "--scheduler", cluster.address, "--quiet") as driver:
            assert any("no workers" in line for line in driver.stderr)
            cluster.add_worker()
            (worker,) = gate.waiting(1)
            time.sleep(3)  # for the driver, which counts its workers once a second
            worker.kill()
            assert any("no workers" in line for line in driver.stderr)
            gate.open()
            cluster.add_worker()
            _, errors = driver.communicate(timeout=120)
    assert (driver.returncode, errors) == (0, "")
    assert published(out) == undisturbed


def test_a_killed_scheduler_stops_the_run_with_one_sentence(many, out, undisturbed, tmp_path, gate):
    with Cluster(tmp_path) as cluster:
        cluster.add_worker()
        with started(many, out, "--scheduler", cluster.address, "--quiet") as driver:
            gate.waiting(1)
            cluster.scheduler.kill()
            _, errors = driver.communicate(timeout=120)
        ifsce.run(many, out, k=3, workers=0)
    assert (driver.returncode, errors.count("\n")) == (1, 1), errors
    assert "scheduler has gone" in errors
    assert published(out) == undisturbed


def test_the_tasks_of_a_killed_run_cannot_paint_over_a_later_one(many, out, undisturbed, tmp_path, gate):
    def waking_it_before_the_tables(step):
        if step.__name__ == "publish":
            gate.open()
            client.submit(int).result()  # on the worker's one thread, so after the stale task
        return step

    with Cluster(tmp_path) as cluster, Client(cluster.address, set_as_default=False) as client:
        cluster.add_worker()
        with started(many, out, "-k", "2", "--batch-size", str(IMAGES), "--scheduler", cluster.file):
            gate.waiting(1)
        Driver([many], out, RunSettings(k=3, workers=0)).execute(waking_it_before_the_tables)
        assert published(out) == undisturbed
        assert published(ifsce.run(many, tmp_path / "again", k=3, client=client).out) == undisturbed


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_worker_that_cannot_do_the_work_is_named_before_any(photos, out, tmp_path, monkeypatch):
    other = shutil.copytree(
        Path(ifsce.__file__).parent,
        tmp_path / "other" / "ifsce",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    (other / "newer.py").write_text("# a later commit")
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path)
    here = Path("/proc/self/cwd")  # which is another folder for each process
    with Cluster(tmp_path / "elsewhere") as cluster, Client(cluster.address, set_as_default=False) as client:
        for env, calls in [
            (without_ifsce(tmp_path), {"install this release": (photos, out)}),
            ({"PYTHONPATH": str(other.parent)}, {"has ifsce .* but this machine has": (photos, out)}),
            ({}, {"not see the images": (here / "photos", out), "not see this run's": (photos, here / "o")}),
        ]:
            worker = cluster.add_worker(env=env)
            client.wait_for_workers(1)
            for complaint, call in calls.items():
                with pytest.raises(ifsce.UsageError, match=complaint):
                    ifsce.run(*call, client=client)
            worker.kill()
            wait_for(lambda: not client.nthreads())
    assert not committed(out)


@pytest.mark.parametrize("address", ["scheduler.json", "tls://127.0.0.1:{port}", "tcp://127.0.0.1:{port}"])
def test_a_scheduler_that_is_not_there_is_a_wrong_call(photos, out, address):
    with socket.socket() as unused, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(ifsce.UsageError, match="scheduler"):
            ifsce.run(photos, out, scheduler=address.format(port=unused.getsockname()[1]))
    assert not out.exists()
