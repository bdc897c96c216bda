"""Time each export beside a plain loop over the format's own library, then measure peak memory.

IFSCE_DATA=... python -m benchmarks.exports [--megapixels 12] [--images 10000 20000]
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import zarr
from label_studio_sdk.converter.brush import mask2rle
from PIL import Image
from pycocotools import mask as coco_mask
from zarr.codecs import ZstdCodec

import ifsce
from ifsce.flows.export import export
from ifsce.storage.backends.locations import open_folder
from ifsce.storage.outputs.exports._colors import distinct_colors
from ifsce.storage.store.catalog import Catalog
from ifsce.storage.store.commits import Store

K = 4
ROUNDS = 3
SLOW = 2.0  # seconds, above which one round is enough
TARGETS = [
    ("coco", "to.json"),
    ("label-studio", "to.json"),
    ("voc", "to"),
    ("voc", "to.zip"),
    ("ome-zarr", "to"),
]

# A child's ru_maxrss starts from its parent's, so the child reads its own peak.
PEAK = """
import re, sys
from ifsce.flows.export import export
export(*sys.argv[1:], quiet=True)
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def masks(root):
    for file in sorted((root / "out/masks").iterdir()):
        with Image.open(file) as mask:
            yield file.stem, mask


def with_pycocotools(root, to):
    annotations = []
    for _, mask in masks(root):
        labels = np.asfortranarray(mask)
        for label in range(1, K + 1):
            rle = coco_mask.encode((labels == label).view(np.uint8))
            annotations.append(
                [rle["counts"].decode(), int(coco_mask.area(rle)), coco_mask.toBbox(rle).tolist()]
            )
    to.write_text(json.dumps(annotations))


def with_label_studio_sdk(root, to):
    layers = (np.array(mask) == label for _, mask in masks(root) for label in range(1, K + 1))
    to.write_text(json.dumps([mask2rle(layer * np.uint8(255)) for layer in layers]))


def with_pillow(root, to):
    to.mkdir()
    for name, mask in masks(root):
        mask.putpalette(distinct_colors(K).tobytes())
        mask.save(to / f"{name}.png", compress_level=1)
        shutil.copy(to / f"{name}.png", to / f"{name}.object.png")


def with_zarr(root, to):
    for name, mask in masks(root):
        group, labels = zarr.create_group(to / name), np.array(mask)
        with Image.open(root / "photos" / name) as image:
            for level in range(32):
                planes = np.moveaxis(np.asarray(image), 2, 0)
                for path, values in ((f"{level}", planes), (f"labels/classes/{level}", labels)):
                    chunks = (1, *np.minimum(labels.shape, 1024).tolist())[-values.ndim :]
                    group.create_array(path, data=values, chunks=chunks, compressors=ZstdCodec(level=1))
                if max(labels.shape) <= 1024:
                    break
                image, labels = image.reduce(2), labels[::2, ::2]


PEERS = {
    "coco": with_pycocotools,
    "label-studio": with_label_studio_sdk,
    "voc": with_pillow,
    "ome-zarr": with_zarr,
}


def segmented(root):
    time.sleep(2.1)  # a run keeps no stamp of a file that is newer than this
    return ifsce.run(root / "photos", root / "out", k=K, workers=0, quiet=True)


def timed(write, root):
    """CPU seconds, wall seconds and megabytes."""
    with tempfile.TemporaryDirectory(dir=root) as scratch:
        cpu, wall = time.process_time(), time.perf_counter()
        write(Path(scratch, "to"))
        cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
        return (
            cpu,
            wall,
            sum(file.stat().st_size for file in Path(scratch).rglob("*") if file.is_file()) / 1e6,
        )


def compare(title, root):
    count = len(segmented(root))
    print(f"{title:26}{'CPU ms':>9}{'wall ms':>9}{'MB':>8}  {'peer':18}{'CPU ms':>9}{'x ifsce':>9}")
    for format, peer in PEERS.items():
        ours, theirs = [], []
        for _ in range(ROUNDS):
            ours.append(timed(partial(export, root / "out", format, quiet=True), root))
            if not theirs or theirs[0][0] < SLOW:
                theirs.append(timed(partial(peer, root), root))
        (cpu, wall, size), (peer_cpu, *_) = np.min(ours, 0) / count, np.min(theirs, 0) / count
        print(
            f"{format:26}{1000 * cpu:9.2f}{1000 * wall:9.2f}{size:8.2f}  {peer.__name__[5:]:18}"
            f"{1000 * peer_cpu:9.2f}{peer_cpu / cpu:9.1f}"
        )


def multiply(root, count):
    """Make a run of one image into one of many copies."""
    out, photos = open_folder(root / "out"), open_folder(root / "photos")
    catalog = Catalog.load(Store(out))
    (item,), catalog.items = catalog.items, []
    image, mask = photos.read(item.path), out.read(item.mask_path)
    for path in (f"plate {number // 1000:03}/{number:06}.png" for number in range(count)):
        outcome = replace(item.outcome, mask_stamp=out.replace(f"masks/{path}.png", mask, durable=False))
        catalog.items.append(
            replace(item, path=path, stamp=photos.replace(path, image, durable=False), outcome=outcome)
        )
    catalog.save(Store(out))


def memory(scratch, source, counts):
    print(f"{'peak MB, 48x32 images':26}" + "".join(f"{count:9,}" for count in counts))
    for count in counts:
        (scratch / f"{count}/photos").mkdir(parents=True)
        source.resize((48, 32)).save(scratch / f"{count}/photos/0.png")
        segmented(scratch / str(count))
        multiply(scratch / str(count), count)
    for format, name in [*TARGETS, ("geojson", "to")]:
        peaks = []
        for count in counts:
            with tempfile.TemporaryDirectory(dir=scratch) as to:
                call = [sys.executable, "-c", PEAK, scratch / f"{count}/out", format, Path(to, name)]
                peaks.append(int(subprocess.check_output(call)) / 1000)
        print(f"{f'{format} {name[2:]}':26}" + "".join(f"{peak:9.1f}" for peak in peaks))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megapixels", type=int, nargs="*", default=[12])
    parser.add_argument("--images", type=int, nargs="*", default=[10_000, 20_000])  # over two catalog pages
    arguments = parser.parse_args()
    files = sorted(Path(os.environ["IFSCE_DATA"], "bsds500/val/images").iterdir())
    images = [Image.fromarray(ifsce.read_image(file)) for file in files]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "small/photos").mkdir(parents=True)
        for file in files[:40]:
            shutil.copy(file, scratch / "small/photos")
        compare(f"481x321, k={K}, per image", scratch / "small")
        for megapixels in arguments.megapixels:
            # A mosaic, since an enlarged photograph would have few runs and compress too well.
            side = round((megapixels * 1e6 / 6) ** 0.5)
            mosaic = Image.new("RGB", (3 * side, 2 * side))
            corners = [(x, y) for x in range(0, 3 * side, 320) for y in range(0, 2 * side, 320)]
            for number, corner in enumerate(corners):
                mosaic.paste(images[number % len(images)], corner)
            (scratch / f"large {megapixels}/photos").mkdir(parents=True)
            mosaic.save(scratch / f"large {megapixels}/photos/mosaic.jpg", quality=90)
            compare(f"{mosaic.width}x{mosaic.height}, k={K}", scratch / f"large {megapixels}")
        if arguments.images:
            memory(scratch, images[0], arguments.images)


if __name__ == "__main__":
    main()
