"""Folders of distinct JPEG files, cut from photographs that no method was fitted or tuned to."""

import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np
from PIL import Image

SIZES = {"small": (64, 64), "photo": (481, 321), "large": (6000, 4000)}


@cache
def _photographs():
    paths = sorted((Path(os.environ["IFSCE_DATA"]) / "bsds500/val/images").glob("*.jpg"))
    return [Image.open(path).convert("RGB") for path in paths]


def picture(size, number):
    """A random crop, with a random gain in each channel. An enlarged one gets a sensor's noise."""
    rng = np.random.default_rng(number)
    source = _photographs()[number % len(_photographs())]
    if source.width < source.height:
        source = source.transpose(Image.Transpose.ROTATE_90)
    left, top, right, bottom = rng.uniform(0, 0.1, 4) * (source.size * 2)
    box = left, top, source.width - right, source.height - bottom
    table = np.outer(rng.uniform(0.85, 1.1, 3), np.arange(256)).clip(0, 255).astype(int)
    image = source.resize(SIZES[size], box=box).point(table.ravel().tolist())
    if image.width <= source.width:
        return image
    noise = rng.integers(-4, 5, (image.height, image.width, 3), np.int16)
    return Image.fromarray((noise + np.asarray(image)).clip(0, 255).astype(np.uint8))


def _save(folder, size, number):
    (path := folder / f"{number // 1000:03}" / f"{number:06}.jpg").parent.mkdir(exist_ok=True)
    picture(size, number).save(path, quality=90)


def kept(name, fill):
    """A folder that `fill` makes once, and that is kept in the system's temporary folder."""
    place = Path(tempfile.gettempdir()) / "ifsce-benchmark" / name
    if not place.exists():
        (draft := place.with_suffix(".draft")).mkdir(parents=True, exist_ok=True)
        fill(draft)
        draft.rename(place)
    return place


def folder(size, count):
    def fill(draft):
        with ProcessPoolExecutor() as pool:
            list(pool.map(partial(_save, draft, size), range(count), chunksize=1 + count // 64))

    return kept(f"{size}-{count}", fill)
