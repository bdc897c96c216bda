"""How many workers one driver, and one Dask scheduler, can keep busy.

IFSCE_DATA=... python -m benchmarks.feeding

A real run gives a worker's CPU time per image. Then the run is made again with workers that answer at once,
with the first run's outcomes, so that the driver and the scheduler are as busy as on a large cluster.
"""

import tempfile
from collections import Counter
from pathlib import Path

import psutil
from distributed import Client

from benchmarks import images
from ifsce.flows.driver import Driver
from ifsce.flows.jobs.segmenting import Done, Segmenting
from ifsce.settings import RunSettings
from tests.clusters import Cluster

JOBS = {"small": 10_000, "photo": 4000}


def segmenting(photos, out, client, processes):
    """The outcomes of a run, and the CPU seconds that each process spends in its `segment` step."""
    spent = []

    def clocks():
        return [sum(process.cpu_times()[:2]) for process in processes]

    def clocked(step):
        def timed():
            before = clocks()
            step()
            spent.extend(now - then for now, then in zip(clocks(), before, strict=True))

        return timed if step.__name__ == "segment" else step

    (driver := Driver([photos], out, RunSettings(k=4, quiet=True), client)).execute(clocked)
    return {item.path: item.outcome for item in driver.catalog().items}, spent


def replay(outcomes):
    def answer(batch):
        items = batch.batch.items
        stages = Counter(dict.fromkeys(batch.batch.method.stages, len(items)))
        return Done({item.path: outcomes[item.path] for item in items}, stages)

    Segmenting.__call__ = answer


def main():
    print(f"{'':8}{'µs an image:':>14}{'worker':>8}{'driver':>8}{'scheduler':>11}{'workers fed':>13}")
    for size, count in JOBS.items():
        photos = images.folder(size, count)
        with (
            tempfile.TemporaryDirectory() as scratch,
            Cluster(scratch := Path(scratch)) as cluster,
            Client(cluster.address) as client,
        ):
            workers = [psutil.Process(cluster.add_worker().pid) for _ in range(2)]
            client.wait_for_workers(2)
            outcomes, working = segmenting(photos, scratch / "real", client, workers)
            client.run(replay, outcomes)
            feeders = [psutil.Process(), psutil.Process(cluster.scheduler.pid)]
            # CPU times come in hundredths of a second, so several runs are added up.
            runs = [segmenting(photos, scratch / str(n), client, feeders)[1] for n in range(5)]
        driver, scheduler = (1e6 * sum(each) / len(runs) / count for each in zip(*runs, strict=True))
        worker = 1e6 * sum(working) / count
        fed = worker / max(driver, scheduler)
        print(f"{size:22}{worker:8.0f}{driver:8.0f}{scheduler:11.0f}{fed:13.0f}", flush=True)


if __name__ == "__main__":
    main()
