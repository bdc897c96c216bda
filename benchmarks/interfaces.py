"""Time every method, command and feature through each interface, beside its peers, with peak memory.

IFSCE_DATA=... python -m benchmarks.interfaces [segment] [runs] [commands] [features] [anatomy] [--full]
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
import tracemalloc
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

import ifsce
from benchmarks import images, peers
from benchmarks.features import features
from benchmarks.processes import IFSCE, cost, seconds
from ifsce.flows.jobs.checkpoints import Checkpoints
from ifsce.pipeline.compiled.kernels import compile_all
from ifsce.pipeline.methods import method_for
from ifsce.pipeline.result import Result
from ifsce.settings import METHODS, Settings
from ifsce.storage.backends.disk import Disk
from ifsce.storage.inputs.images import decode
from ifsce.storage.outputs.mask_files import write_mask
from ifsce.storage.outputs.masks import encode_mask
from ifsce.storage.store.checksums import digest
from ifsce.storage.store.commits import Store

K = 4
MAIN_METHODS = ("ifsce", "ifsce-paper")
JOBS = [(size, count) for size in ("small", "photo") for count in (1, 100, 4000)] + [
    ("large", 1),
    ("large", 8),
]
FEW_JOBS = [("photo", 100)]  # for the other methods, without --full
CALL = "import ifsce, sys; ifsce.run(*sys.argv[1:3], method=sys.argv[3], k=sys.argv[4], quiet=True)"


def title(size):
    return "x".join(map(str, images.SIZES[size]))


def segment(options, scratch):
    """Entries take turns, and an image's time is its best of three."""
    entries = {"faiss": partial(peers.faiss_kmeans, k=K), "ifsce, auto k": ifsce.segment}
    entries |= {"ifsce, smooth": partial(ifsce.segment, k=K, smooth=True)}
    entries |= {name: partial(ifsce.segment, k=K, method=name) for name in options.methods}
    print(
        f"\n{'segment, one thread':22}"
        + "".join(f"{title(size):>11} ms  x faiss    MB" for size in images.SIZES)
    )
    cells = dict.fromkeys(entries, "")
    for size, count in zip(images.SIZES, (50, 25, 1), strict=True):
        some = [np.asarray(images.picture(size, number)) for number in range(count)]
        rounds = [[[seconds(run, image) for image in some] for run in entries.values()] for _ in range(3)]
        best = dict(zip(entries, np.min(rounds, axis=0).mean(axis=1), strict=True))
        for name, run in entries.items():
            tracemalloc.start()
            run(some[0])
            peak = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            cells[name] += f"{1000 * best[name]:14.2f}{best['faiss'] / best[name]:9.2f}{peak:6.0f}"
    print(*(f"{name:22}{row}" for name, row in cells.items()), sep="\n")


def runs(options, scratch):
    """Each in a new process, into a new folder."""

    def show(name, *command):
        os.sync()
        spent = cost(*command)
        shutil.rmtree(out)
        peer.setdefault("faiss", spent.seconds)
        figures = (
            f"{spent.seconds:8.2f}{spent.cpu:8.2f}{spent.megabytes:7.0f}{peer['faiss'] / spent.seconds:9.2f}"
        )
        print(f"  {name:32}{figures}", flush=True)

    out = scratch / "out"
    for size, count in options.jobs or JOBS:
        photos, peer = images.folder(size, count), {}
        print(f"\n{f'{count:,} of {title(size)}':34}{'s':>8}{'CPU s':>8}{'MB':>7}{'x faiss':>9}")
        show("Pillow and faiss", sys.executable, "-m", "benchmarks.bare", "faiss", photos, out, K)
        if options.full or (size != "large" and count <= 100):  # it takes minutes on the others
            show(
                "Pillow and scikit-learn", sys.executable, "-m", "benchmarks.bare", "sklearn", photos, out, K
            )
        for method in options.methods:
            if options.full or method in MAIN_METHODS or (size, count) in FEW_JOBS:
                run = (*IFSCE, "run", photos, "--out", out, "--quiet", "--method", method)
                show(f"{method}, command", *run, "-k", K)
                show(f"{method}, ifsce.run", sys.executable, "-c", CALL, photos, out, method, K)
                if method == "ifsce":
                    show("ifsce, auto k", *run)
                    show("ifsce, collection classes", *run, "-k", K, "--classes", "collection")


def commands(options, scratch):
    """On 100 photographs, against importing the libraries."""
    photos, out = images.folder("photo", 100), scratch / "hundred"
    run = ("run", photos, "--out", out, "-k", K, "--quiet")
    cost(*IFSCE, *run)
    calls = {
        "--help": ("--help",),
        "run, one image": ("run", images.folder("photo", 1), "--out", scratch / "new", "--quiet"),
        "run, nothing to do": run,
        **{name: (name, out) for name in ("status", "verify", "clean")},
        "report, all pictures": ("report", out, "--quiet"),
        "evaluate": ("evaluate", out / "masks", "--truth", out / "masks", "--quiet"),
        "compare, two methods": (
            *("compare", photos, "--truth", out / "masks", "--methods", "ifsce,kmeans", "-k", K),
            *("--quiet", "--picture", scratch / "new.png"),
        ),
    }
    print(f"\n{'commands, best of three':34}{'s':>8}{'MB':>7}{'of importing':>14}")
    for name, arguments in calls.items():
        rounds = []
        for _ in range(3):
            if arguments[0] == "report":
                shutil.rmtree(out / "report")
            rounds.append(
                (
                    cost(*IFSCE, *arguments),
                    cost(sys.executable, "-c", "import numpy, numba, zarr, distributed"),
                )
            )
            for path in scratch.glob("new*"):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        ours, floor = map(min, zip(*rounds, strict=True))
        print(
            f"  {name:32}{ours.seconds:8.2f}{ours.megabytes:7.0f}{ours.seconds / floor.seconds:14.2f}",
            flush=True,
        )


def anatomy(options, scratch):
    """A worker's steps on a batch of photographs, one at a time."""
    paths = sorted(images.folder("photo", 100).rglob("*.jpg"))[:64]
    for name in MAIN_METHODS:
        method = method_for(Settings(method=name, k=K))
        rounds = [_steps(method, paths, Disk(tempfile.mkdtemp(dir=scratch))) for _ in range(3)]
        print(f"\n{name + ', ' + title('photo'):34}{'CPU ms':>8}")
        for step in rounds[0]:
            print(f"  {step:32}{1000 * min(each[step] for each in rounds) / len(paths):8.2f}")


def _steps(method, paths, out):
    spent, checkpoints = Counter(), Checkpoints(Store(out), [])

    def timed(step, function, *arguments, **keywords):
        start = time.process_time()
        answer = function(*arguments, **keywords)
        spent[step] += time.process_time() - start
        return answer

    for path in paths:
        timed("(Pillow's decoding, the floor)", lambda file: np.asarray(Image.open(file)), path)
        for _ in range(2):  # to plan, and again to segment
            image = timed("read and hash", digest, data := timed("read and hash", path.read_bytes))
        records, pixels = {}, timed("decode", decode, data)
        for name, stage in method.stages.items():
            parents = [records[parent] for parent in stage.parents] or [pixels, None]
            records[stage] = timed(name, stage.compute, *parents, **stage.options)
            if stage.is_stored:
                timed("checkpoints", checkpoints.add, stage, image, image, records[stage])
        result = Result(method, records.get)
        mask = timed("mask", encode_mask, timed("mask", getattr, result, "labels"), result.colors)
        timed("mask", write_mask, out, f"masks/{path.name}.png", mask, lambda: None)
    timed("checkpoints", checkpoints.commit)
    return spent


def main():
    parts = {part.__name__: part for part in (segment, runs, commands, features, anatomy)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=f"of {', '.join(parts)}")
    parser.add_argument(
        "--methods", nargs="+", default=sorted(METHODS, key=lambda name: name not in MAIN_METHODS)
    )
    parser.add_argument("--job", action="append", dest="jobs", type=_job, help="such as photo:4000")
    parser.add_argument("--full", action="store_true", help="every method and peer on every job")
    parser.add_argument("--only", default="", help="a regular expression that chooses features")
    parser.add_argument("--sizes", nargs="+", default=["photo", "large"], help="those of the features")
    options = parser.parse_args()
    compile_all()
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        for name in options.parts:
            parts[name](options, Path(scratch))


def _job(text):
    size, count = text.split(":")
    return size, int(count)


if __name__ == "__main__":
    main()
