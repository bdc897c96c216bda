"""Reading a tiled JPEG TIFF by window beside tifffile and rasterio, and writing its mask and its outlines.

    python -m benchmarks.sources

Each figure is the least of three CPU times on one thread, in nanoseconds a pixel.
"""

import json
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import imagecodecs
import numpy as np
import rasterio
import tifffile
from rasterio.features import shapes

import ifsce
from benchmarks.images import picture
from ifsce.storage.backends.locations import split
from ifsce.storage.inputs.sources import open_source
from ifsce.storage.outputs.exports import geojson
from ifsce.storage.outputs.exports._collection import windows_of
from ifsce.storage.outputs.tiff_masks import encode_tiff_mask

TILE, WINDOW, READ = 512, 2048, 4096  # the sides of a tile, a window and the part that is read
PLACE = [(33550, "d", 3, (0.1, 0.1, 0)), (33922, "d", 6, (0, 0, 0, 5e5, 4e6, 0))]


def cost(work: Callable[[], object], pixels: int) -> str:
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return f"{min(times) / pixels * 1e9:.1f}"


def write(path: Path, tiles: list[bytes], side: int) -> None:
    repeated = islice(cycle(tiles), (side // TILE) ** 2)
    layout = {"shape": (side, side, 3), "dtype": np.uint8, "tile": (TILE, TILE)}
    tifffile.imwrite(path, repeated, compression="jpeg", extratags=PLACE, **layout)


def ours(path: Path) -> None:
    with open_source(*split(str(path))) as source:
        for window in windows_of((READ, READ), WINDOW, WINDOW):
            source.read(window=window)


def gdal(path: Path) -> None:
    with rasterio.open(path) as file:
        for top, left, rows, columns in windows_of((READ, READ), WINDOW, WINDOW):
            file.read(window=((top, top + rows), (left, left + columns)))


def main() -> None:
    photos = [np.asarray(picture("photo", number))[:256, :256] for number in range((READ // 256) ** 2)]
    image = np.vstack([np.hstack(row) for row in np.reshape(photos, (-1, READ // 256, 256, 256, 3))])
    tiles = [
        imagecodecs.jpeg8_encode(image[w.slices].copy(), 85) for w in windows_of((READ, READ), TILE, TILE)
    ]
    print("| Side of the file | `Source.read` | rasterio | tifffile, whole |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        for side in READ, 32_768:
            write(path := Path(folder, f"{side}.tif"), tiles, side)
            readers = [ours, gdal] + [partial(tifffile.imread, maxworkers=1)] * (side == READ)
            print(f"| {side:,} |", " | ".join(cost(partial(read, path), READ**2) for read in readers), "|")

    result = ifsce.segment(image[:WINDOW, :WINDOW], 4)
    labels, unit = result.labels, np.eye(2, 3, dtype=int)
    for name, work in {
        "TIFF mask": lambda: encode_tiff_mask(labels, result.colors),
        "Outlines": lambda: [json.dumps(geojson._polygons(labels == c, (0, 0), unit)) for c in range(1, 5)],
        "Outlines by rasterio": lambda: json.dumps(list(shapes(labels))),
    }.items():
        print(f"{name}: {cost(work, labels.size)}")


if __name__ == "__main__":
    main()
