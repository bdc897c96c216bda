"""How a run scales with images and with workers, and what each image costs the driver.

IFSCE_DATA=... python -m benchmarks.scale [--images 100000] [--method ifsce]
"""

import argparse
import json
import os
import tempfile
from pathlib import Path

from benchmarks import images
from benchmarks.processes import IFSCE, cost

PHOTOGRAPHS = 4000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=100_000)
    parser.add_argument("--method", default="ifsce")
    options = parser.parse_args()
    many, fewer = options.images, options.images // 10

    def run(name, size, count, workers, out):
        photos, out = images.folder(size, count), Path(scratch) / out
        os.sync()
        spent = cost(
            *IFSCE,
            "run",
            photos,
            "--out",
            out,
            "-k",
            4,
            "--quiet",
            "--workers",
            workers,
            "--method",
            options.method,
        )
        steps = json.loads((out / "run.json").read_text())["timings"]
        print(
            f"{f'{count:,} {size}, {name}':34}{spent.seconds:7.1f} s; driver {spent.own_cpu:.1f} CPU s and "
            f"{spent.own_megabytes:.0f} MB; workers {spent.cpu - spent.own_cpu:.1f} CPU s\n  {steps}",
            flush=True,
        )
        return spent

    with tempfile.TemporaryDirectory() as scratch:
        small = run("two workers", "small", fewer, 2, "fewer")
        large = run("two workers", "small", many, 2, "many")
        again = run("nothing to do", "small", many, 2, "many")
        one = run("one worker", "photo", PHOTOGRAPHS, 1, "one")
        two = run("two workers", "photo", PHOTOGRAPHS, 2, "two")
    driver = (large.own_cpu - small.own_cpu) / (many - fewer)
    print(f"Time per image, {many:,} against {fewer:,}: {large.seconds / many / (small.seconds / fewer):.2f}")
    print(f"A rerun, against the first run: {again.seconds / large.seconds:.1%}")
    print(f"Two workers against one: {one.seconds / two.seconds:.2f}")
    print(f"The driver, with its scheduler: {driver * 1e6:.0f} µs of CPU for each further image")
    for name, spent, count in ("small images", large, many), ("photographs", two, PHOTOGRAPHS):
        print(f"Workers that a driver feeds, with {name}: {(spent.cpu - spent.own_cpu) / count / driver:.0f}")


if __name__ == "__main__":
    main()
