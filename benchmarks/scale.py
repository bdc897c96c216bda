"""How a run scales with images and with workers, and what each image costs the driver.

IFSCE_DATA=... python -m benchmarks.scale [--images 100000] [--method ifsce]
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from benchmarks import images
from benchmarks.processes import cost

# A run that prints the driver's CPU time in each step, its embedded scheduler included.
RUN = """
import json, sys, time
from ifsce.flows.driver import Driver
from ifsce.settings import RunSettings

spent = {}

def clocked(step):
    def timed():
        start = time.process_time()
        step()
        spent[step.__name__] = round(time.process_time() - start, 2)
    return timed

photos, out, method, workers = sys.argv[1:]
Driver([photos], out, RunSettings(k=4, method=method, workers=workers, quiet=True)).execute(clocked)
print(json.dumps(spent))
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=100_000)
    parser.add_argument("--method", default="ifsce")
    options = parser.parse_args()
    many, fewer = options.images, options.images // 10

    def run(name, size, count, workers, out):
        photos = images.folder(size, count)
        os.sync()
        spent = cost(sys.executable, "-c", RUN, photos, Path(scratch) / out, options.method, workers)
        print(
            f"{f'{count:,} {size}, {name}':34}{spent.seconds:7.1f} s; driver {spent.own_cpu:.1f} CPU s and "
            f"{spent.own_megabytes:.0f} MB; workers {spent.cpu - spent.own_cpu:.1f} CPU s\n  {spent.output}",
            end="",
            flush=True,
        )
        return spent

    with tempfile.TemporaryDirectory() as scratch:
        small = run("two workers", "small", fewer, 2, "fewer")
        large = run("two workers", "small", many, 2, "many")
        again = run("nothing to do", "small", many, 2, "many")
        alone = run("one worker", "small", many, 1, "alone")
    print(f"Time per image, {many:,} against {fewer:,}: {large.seconds / many / (small.seconds / fewer):.2f}")
    print(f"A rerun, against the first run: {again.seconds / large.seconds:.1%}")
    # A shared machine's speed drifts between runs, which shows in the workers' CPU time for the same work.
    drift = (alone.cpu - alone.own_cpu) / (large.cpu - large.own_cpu)
    gain = alone.seconds / large.seconds
    print(f"Two workers against one: {gain:.2f}, or {gain / drift:.2f} at equal CPU time")
    print(f"The driver's CPU per image, with its scheduler: {large.own_cpu / many * 1e6:.0f} µs")


if __name__ == "__main__":
    main()
