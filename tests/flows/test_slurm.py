"""The SLURM recipe of docs/clusters.md, with jobs that are processes on loopback."""

import re
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from tests.scenes import published, wait_for

# One job at a time, so that the run can end only if that job is replaced.
_STAND_IN = """
import dask_jobqueue.local

class SLURMCluster(dask_jobqueue.local.LocalCluster):
    def __init__(self, **options):
        options["cores"] = options["processes"] = min(2, options["processes"])
        options["scheduler_options"]["host"] = "127.0.0.1"
        options["worker_extra_args"] += ["--host", "127.0.0.1"]
        super().__init__(**options)

    def adapt(self, *arguments, **options):
        return super().adapt(*arguments, **options | {"maximum_jobs": 1})

dask_jobqueue.SLURMCluster = SLURMCluster
"""


def kill_all(process):
    with suppress(psutil.NoSuchProcess):
        for each in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                each.kill()


def test_the_recipe_replaces_a_job_that_ends(many, undisturbed, tmp_path, gate):
    manual = (Path(__file__).parents[2] / "docs" / "clusters.md").read_text("utf-8")
    recipe = re.search(r"## SLURM.*?```python\n(.*?)```", manual, re.DOTALL)[1]
    recipe = recipe.replace("/shared/photos", many.as_posix()).replace("/shared", tmp_path.as_posix())
    (tmp_path / "private").mkdir()
    with psutil.Popen([sys.executable, "-c", _STAND_IN + recipe], cwd=tmp_path) as driver:
        try:
            job = next(each for each in gate.waiting(1)[0].parents() if each.ppid() == driver.pid)
            kill_all(job)
            gate.open()
            wait_for(lambda: driver.poll() is not None)
        finally:
            kill_all(driver)
    assert driver.returncode == 0
    assert published(tmp_path / "results") == undisturbed
