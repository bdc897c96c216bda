"""One huge tiled JPEG GeoTIFF, from the command to masks, tables and page, beside rasterio windows and faiss.

IFSCE_DATA=... python -m benchmarks.tiles [--sides 20480,32768,65536] [--alone]
"""

import argparse
import os
import sys
import tempfile
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from benchmarks.processes import IFSCE, cost

TILE, WINDOW, K = 512, 2048, 4
# A pixel of 5 cm, in UTM zone 15N.
GEOTIFF = [
    (33550, "d", 3, (0.05, 0.05, 0.0), True),
    (33922, "d", 6, (0.0, 0.0, 0.0, 5e5, 43e5, 0.0), True),
    (34735, "H", 16, (1, 1, 0, 3, 1024, 0, 1, 1, 1025, 0, 1, 1, 3072, 0, 1, 32615), True),
]


def write_mosaic(path, side, levels=1, tags=GEOTIFF):
    """Its tiles are crops of field photographs, drawn at random."""
    import simplejpeg
    import tifffile

    import ifsce

    crops = [
        ifsce.read_image(file)[top : top + TILE, left : left + TILE]
        for file in sorted((Path(os.environ["IFSCE_DATA"]) / "cwfid/images").iterdir())
        for top in (0, 450)
        for left in (0, 390, 780)
    ]
    encoded = [
        simplejpeg.encode_jpeg(np.ascontiguousarray(crop), 85, colorsubsampling="420") for crop in crops
    ]
    layout = {"dtype": np.uint8, "tile": (TILE, TILE), "compression": "jpeg", "photometric": "ycbcr"}
    with tifffile.TiffWriter(path, bigtiff=True) as file:
        for level in range(levels):
            drawn = np.random.default_rng(0).integers(len(encoded), size=((side >> level) // TILE) ** 2)
            file.write(
                (encoded[number] for number in drawn),
                shape=(side >> level, side >> level, 3),
                subsampling=(2, 2),
                **layout,
                **{"subfiletype": 1} if level else {"subifds": levels - 1, "extratags": tags},
            )


def assigned(path, centers, window):
    import faiss
    import rasterio

    index = faiss.IndexFlatL2(3)
    index.add(centers)
    with rasterio.open(path) as file:
        bands = file.read(window=window)
    labels = index.search(np.ascontiguousarray(bands.reshape(3, -1).T, np.float32), 1)[1]
    return window, (labels.astype(np.uint8) + 1).reshape(bands.shape[1:])


def script(path, mask):
    """What a user would write: k-means on some windows, then two processes that label every window."""
    import faiss
    import rasterio
    from rasterio.windows import Window

    with rasterio.open(path) as file:
        starts = range(0, file.width, WINDOW)
        windows = [Window(left, top, WINDOW, WINDOW) for top in starts for left in starts]
        sample = [file.read(window=Window(w.col_off, w.row_off, 64, 64)).reshape(3, -1).T for w in windows]
        profile = file.profile | {"count": 1, "compress": "deflate", "photometric": "minisblack", "nodata": 0}
    with get_context("fork").Pool(2) as pool, rasterio.open(mask, "w", **profile) as out:
        model, areas = faiss.Kmeans(3, K), np.zeros(K + 1, int)
        model.train(np.concatenate(sample).astype(np.float32))
        for window, labels in pool.imap_unordered(partial(assigned, path, model.centroids), windows):
            out.write(labels, 1, window=window)
            areas += np.bincount(labels.ravel(), minlength=K + 1)
    print(areas)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sides", default="20480,32768,65536")
    parser.add_argument("--alone", action="store_true", help="without the script")
    parser.add_argument("--script", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.script:
        return script(*options.script)
    print("gigapixels  seconds  CPU seconds  ns a pixel  MB  | the script's seconds, CPU seconds")
    for side in map(int, options.sides.split(",")):
        with tempfile.TemporaryDirectory() as scratch:
            write_mosaic(path := Path(scratch) / "mosaic.tif", side)
            ours = cost(*IFSCE, "run", path, "--out", Path(scratch) / "out", "-k", K, "--quiet")
            line = f"{side**2 / 1e9:10.2f} {ours.seconds:8.1f} {ours.cpu:12.1f}"
            line += f" {ours.seconds * 1e9 / side**2:11.1f} {ours.megabytes:5.0f}"
            if not options.alone:
                peer = cost(
                    sys.executable, "-m", "benchmarks.tiles", "--script", path, Path(scratch) / "mask.tif"
                )
                line += f" | {peer.seconds:.1f}, {peer.cpu:.1f}"
            print(line, flush=True)
    return None


if __name__ == "__main__":
    main()
