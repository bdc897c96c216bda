"""Kill real runs at random, and look for damage after every kill.

python -m benchmarks.soak [--kills 200] [--seed 0] [--tiled]

The victim is the driver, the scheduler or a worker. Each kill comes a random time after the store last
grew, so it lands among the writes. Every finished run must equal an undisturbed one.
"""

import argparse
import itertools
import random
import shutil
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import tifffile

import ifsce
from ifsce.storage.backends.disk import Disk
from ifsce.storage.store.commits import Store
from tests.flows.running import is_gone
from tests.scenes import COMMAND, collection, published, scene, wait_for

IMAGES = 120


def markers(out):
    return set(out.glob("store.zarr/*/*/done/[!z]*.json"))


def check(out, before):
    """No commit has gone, and each has all its files, with their hashes."""
    store, found = Store(Disk(str(out))), markers(out)
    assert before <= found, f"lost commits: {before - found}"
    for marker in found:
        commit = store.marker("/".join(marker.parts[-4:-2]), marker.stem)
        assert commit, f"{marker} is damaged"
        assert store.is_whole(commit), f"the data of {marker} is damaged"
    return found


def disturb(photos, out, dice, kills):
    """Run until a kill ends the driver, or it finishes. Return whether it finished."""
    workers, batch = dice.choice([("0", "4"), ("1", "4"), ("2", "4"), ("auto", "16")])  # the last on threads
    arguments = ["run", photos, "--out", out, "-k", "3", "--batch-size", batch, "--workers", workers]
    with subprocess.Popen([*COMMAND, *arguments, "--quiet"], stdout=subprocess.DEVNULL) as driver:
        process, family, role = psutil.Process(driver.pid), [], ""
        for last in (False, True):  # an image whose worker dies again and again would take the blame
            known = markers(out)
            wait_for(lambda known=known: markers(out) - known or driver.poll() is not None)
            time.sleep(dice.uniform(0, 0.15))
            if driver.poll() is not None:
                break
            with suppress(psutil.NoSuchProcess):
                family += (children := process.children(recursive=True))
                victim = process if last else dice.choice([process, *children])
                is_host = "ifsce.flows.workers.cluster_host" in victim.cmdline()
                victim.kill()
                role = "driver" if victim is process else "scheduler" if is_host else "worker"
                kills[role] += 1
                if role != "worker":
                    break
    wait_for(lambda: all(map(is_gone, family)))
    assert driver.returncode in (0, 1 if role == "scheduler" else -9)
    return driver.returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--tiled", action="store_true", help="add an image of 105 megapixels")
    options = parser.parse_args()
    dice, kills, commits = random.Random(options.seed), Counter(), 0
    with tempfile.TemporaryDirectory() as scratch:
        photos, out = (
            collection(Path(scratch) / "photos", 4 if options.tiled else IMAGES),
            Path(scratch) / "out",
        )
        if options.tiled:
            tiles = (scene(0, (512, 512))[:: 1 - number % 2 * 2] for number in range(400))
            tifffile.imwrite(
                photos / "slide.tif", tiles, shape=(10240, 10240, 3), dtype=np.uint8, tile=(512, 512)
            )
        expected = published(Path(ifsce.run(photos, Path(scratch) / "undisturbed", k=3, quiet=True).out))
        for finished in itertools.count(1):
            found = set()
            while not disturb(photos, out, dice, kills):
                found = check(out, found)
            commits += len(check(out, found))
            assert published(out) == expected
            assert subprocess.run([*COMMAND, "verify", out], stdout=subprocess.DEVNULL).returncode == 0
            shutil.rmtree(out)
            print(
                f"{dict(kills)} kills, {finished} finished runs, {commits} commits, none damaged", flush=True
            )
            if kills.total() >= options.kills:
                return


if __name__ == "__main__":
    main()
