"""Time what a run asks of its storage.

python -m benchmarks.storage FOLDER_OR_URL [--files 20000]
"""

import argparse
import os
import secrets
import time

from ifsce.storage.backends.locations import open_folder
from ifsce.storage.inputs.discovery import discover

COMMITS = 50
# The sizes in a typical group: metadata, and four arrays.
GROUP = {"zarr.json": os.urandom(3000)}
for array in "abcd":
    GROUP |= {f"{array}/zarr.json": os.urandom(600), f"{array}/c.0": os.urandom(40_000)}


def measure(name, count, act):
    wall, cpu = time.perf_counter(), time.process_time()
    act()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"{name:<16}{wall / count * 1e6:>10,.1f} µs each{cpu / count * 1e6:>10,.1f} µs of CPU")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("place", help="a new folder is made here, and emptied afterwards")
    parser.add_argument("--files", type=int, default=20_000)
    arguments = parser.parse_args()
    folder = open_folder(arguments.place) / f"benchmark-{secrets.token_hex(4)}"
    names = [f"masks/{number // 1000}/{number}.png" for number in range(arguments.files)]
    mask, marker = os.urandom(800), os.urandom(8000)
    try:
        measure(
            "fill a group", COMMITS, lambda: [folder.fill(f"s/k/data/{n}", GROUP) for n in range(COMMITS)]
        )
        measure(
            "create a commit", COMMITS, lambda: [folder.create(f"s/k/{n}", marker) for n in range(COMMITS)]
        )
        measure(
            "write a mask",
            len(names),
            lambda: folder.each(lambda name: folder.replace(name, mask, durable=False), names),
        )
        measure("read a mask", len(names), lambda: folder.each(folder.read, names))
        measure("list a file", len(names), lambda: list(folder.walk("masks")))
        measure("find an image", len(names), lambda: discover([folder.locate("masks")], None))
    finally:
        folder.remove(entry.path for entry in folder.walk())


if __name__ == "__main__":
    main()
