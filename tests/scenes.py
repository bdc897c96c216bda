"""Small painted collections, and plain readers of what a run writes."""

import csv
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image

COMMAND = (sys.executable, "-m", "ifsce")


def scene(seed, shape=(24, 36)):
    """Three noisy bands of colours that depend on the seed."""
    rng = np.random.default_rng(seed)
    colors = rng.integers(0, 50, (3, 3)) + np.array([[20], [100], [190]])
    edges = np.sort(rng.choice(np.arange(4, shape[1] - 3, 4), 2, replace=False))
    bands = colors[np.digitize(np.arange(shape[1]), edges)]
    return np.clip(bands + rng.normal(0, 6, (*shape, 3)), 0, 255).astype(np.uint8)


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def collection(folder, count, shape=(24, 36)):
    for number in range(count):
        save(folder / f"{number:03}.png", scene(number, shape))
    return folder


def masks(out):
    """Every file under masks/, by its image's path."""
    found = {}
    for path in sorted((Path(out) / "masks").rglob("*")):
        if path.is_file():
            with Image.open(path) as image:
                name = path.relative_to(Path(out) / "masks").as_posix()
                found[name.removesuffix(".png")] = np.array(image)
    return found


def published(out):
    """The bytes of the masks and tables, which must not depend on how a run went."""
    files = [*Path(out).glob("*.csv"), *(Path(out) / "masks").rglob("*")]
    return {path.relative_to(out).as_posix(): path.read_bytes() for path in files if path.is_file()}


def table(out, name="images.csv"):
    with (Path(out) / name).open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def computed(out):
    stages = json.loads((Path(out) / "run.json").read_text())["stages"]
    return {name: counts["computed"] for name, counts in stages.items()}


def committed(out, keys=None):
    """The ids of the images in each stage's commits, under any key or under the given ones."""
    found = {}
    for marker in Path(out).glob("store.zarr/*/*/done/[!z]*.json"):
        if keys and marker.parents[1].name not in keys:
            continue
        rows = json.loads(marker.read_text())["content"]["rows"]
        found.setdefault(marker.parents[2].name, set()).update(row[0] for row in rows)
    return found


def command(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the awaited event did not happen"
        time.sleep(0.01)
    return value
