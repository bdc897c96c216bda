"""The `features` part of `benchmarks.interfaces`: each feature's cost, as a multiple of a plain run's.

A command is a new process with the default workers, timed by the clock. `ifsce.run` and `ifsce.segment` are
called in this process, with no workers and with their libraries loaded, and timed by the processor.
"""

import json
import re
import shutil
import subprocess
import time
from dataclasses import fields
from functools import partial
from typing import NamedTuple

import numpy as np
import tifffile
from PIL import Image

import ifsce
from benchmarks import images
from benchmarks.processes import IFSCE, cost, seconds
from benchmarks.tiles import write_mosaic
from ifsce.flows.export import export
from ifsce.settings import Settings
from ifsce.settings.declaration import flag_of
from ifsce.storage.outputs.exports import FORMATS
from tests.browser import client_of


class Size(NamedTuple):
    """Every input of a size has about the same pixels, but for the large slide, which has four times more."""

    photographs: int
    map_side: int
    slide_side: int  # the large one is worked in tiles
    rounds: int


SIZES = {"photo": Size(16, 1536, 2048, 2), "large": Size(1, 5120, 10240, 1)}
K = {"k": 4}
# By name: the input, and the settings. `@name` is a file that `_make_inputs` writes.
FEATURES = {
    "plain": ("photos", K),
    "collection classes": ("photos", K | {"classes": "collection"}),
    "a fixed palette": ("photos", {"palette": "@shared/palette.json"}),
    "light follow": ("photos", K | {"light": "follow"}),
    "examples": ("photos", {"examples": "@strokes"}),
    "a taught palette": ("photos", {"palette": "@taught/palette.json"}),
    "objects": ("photos", K | {"objects": 2}),
    "objects, split": ("photos", K | {"objects": 2, "split": True}),
    "zones, a grid": ("photos", K | {"zones": "grid:8x12"}),
    "zones, GeoJSON": ("photos", K | {"zones": "@zones.geojson"}),
    "zones, a label image": ("photos", K | {"zones": "@zones.png"}),
    "pixel size and names": ("photos", K | {"pixel_size": "0.5mm", "names": "{plate}/{number}"}),
    "mask": ("photos", K | {"mask": "@mask.png"}),
    "crop": ("photos", K | {"crop": "10,20,30,40"}),
    "16 bits": ("deep", K),
    "16 bits, range": ("deep", K | {"range": "100,4095"}),
    "five bands": ("bands", K),
    "five bands, channels": ("bands", K | {"channels": "1,4"}),
    "a stack": ("stack.tif", K),
    "a stack, planes max": ("stack.tif", K | {"planes": "max"}),
    "a GeoTIFF": ("map.tif", K),
    "a slide": ("slide.tif", K),
    "a slide, level 1": ("slide.tif", K | {"level": 1}),
}
_READERS = {"photos": ifsce.read_image, "deep": tifffile.imread, "bands": tifffile.imread}
_IN_MEMORY = {each.name for each in fields(Settings)} | {"palette", "mask", "objects", "split"}


def _make_inputs(size, place):
    count, map_side, slide_side, _ = SIZES[size]
    shutil.copytree(images.folder(size, count), place / "photos")
    photographs = {file.stem: ifsce.read_image(file) for file in sorted(place.glob("photos/*/*"))}
    for name in "deep", "bands", "strokes":
        (place / name).mkdir()
    random, slices = np.random.default_rng(0), []
    for name, rgb in photographs.items():
        deep = rgb * np.uint16(15) + random.integers(100, 115, rgb.shape, np.uint16)  # a 12-bit camera's
        tifffile.imwrite(place / f"deep/{name}.tif", deep)
        bands = np.dstack([deep, deep[::-1, :, :2]])
        tifffile.imwrite(place / f"bands/{name}.tif", bands, photometric="minisblack", planarconfig="contig")
        slices += [deep[..., 1]] if count > 1 else np.split(deep[..., 1], 4)
    tifffile.imwrite(place / "stack.tif", np.array(slices), imagej=True, metadata={"axes": "ZYX"})
    write_mosaic(place / "map.tif", map_side)
    write_mosaic(place / "slide.tif", slide_side, levels=2, tags=())

    width, height = images.SIZES[size]
    y, x = np.ogrid[0 : 1 : height * 1j, 0 : 1 : width * 1j]
    Image.fromarray(np.hypot(x - 0.5, y - 0.5) < 0.5).save(place / "mask.png")
    Image.fromarray((1 + y * 7.99 // 1 * 12 + x * 11.99 // 1).astype(np.uint8)).save(place / "zones.png")
    circle = np.exp(2j * np.pi * np.arange(65) / 64).view(float).reshape(-1, 2)
    rings = ((circle / 2 + at + 0.5) * (width / 12, height / 8) for at in np.ndindex(12, 8))
    wells = [{"type": "Polygon", "coordinates": [ring.tolist()]} for ring in rings]
    (place / "zones.geojson").write_text(json.dumps(wells))

    run = partial(ifsce.run, place / "photos", workers=0, quiet=True)
    shared = run(place / "shared", classes="collection", **K)
    lines = (y * 8 % 1 < 0.03) & (x * 4 % 1 < 0.3)
    for name, result in zip(list(photographs)[:5], shared.values(), strict=False):
        Image.fromarray(result.labels * lines).save(place / f"strokes/{name}.png")
    run(place / "taught", examples=place / "strokes")


def _segment(arrays, objects=None, split=False, **settings):
    for image in arrays:
        result = ifsce.segment(image, **settings)
        if objects:
            result.objects(objects, split=split, image=image)


def _in_memory(inputs, settings):
    """A call of `segment` on each image, or None if it lacks the feature."""
    if inputs.name not in _READERS or settings.keys() - _IN_MEMORY:
        return None
    arrays = [_READERS[inputs.name](file) for file in sorted(inputs.rglob("*.*"))]
    mask = {"mask": np.asarray(Image.open(settings["mask"]))} if "mask" in settings else {}
    return partial(_segment, arrays, **settings | mask)


def _flags(settings):
    return [flag_of(name) + ("" if value is True else f"={value}") for name, value in settings.items()]


def _review(out, width):
    """Seconds by the clock: until the page has come, and from a stroke until its overlay has."""
    start, command = time.perf_counter(), [*IFSCE, "review", out, "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            with client_of(server.stdout.readline().split()[-1]) as client:
                opening, strokes = time.perf_counter() - start, []
                step = 1 << max(0, int(np.log2(width / 1000)))  # the whole image, on a stage of 1,000 pixels
                while len(client.post("examples", json={"edit": "add"}).json()["names"]) < 2:
                    pass
                for number in range(7):
                    start, at = time.perf_counter(), np.array([0.1 + 0.03 * number, 0.2]) * width
                    line = {"radius": 6 * step, "points": [at.tolist(), (at + 40 * step).tolist()]}
                    stroke = {"edit": "stroke", "row": 0, "label": 1 + number % 2, **line}
                    client.post("examples", json=stroke).raise_for_status()
                    tile = {"row": 0, "step": step, "down": 0, "across": 0}
                    client.get("taught", params=tile).raise_for_status()
                    strokes.append(time.perf_counter() - start)
        finally:
            server.terminate()
    return {"review, start": opening, "review, a stroke": np.median(strokes[2:])}


def _of_size(size, is_chosen, scratch):
    place, new, plain = images.kept(f"features-{size}", partial(_make_inputs, size)), scratch / "new", []

    def afresh(measure, *arguments):
        shutil.rmtree(new, ignore_errors=True)
        new.mkdir()
        return measure(*arguments)

    def show(name, times, end=""):
        plain[:] = plain or times
        cells = (f"{t:9.3f}{t / base:9.2f}" if t else " " * 18 for t, base in zip(times, plain, strict=False))
        print(f"  {name:24}{''.join(cells)}{end}", flush=True)

    def measure(name, words, *calls):
        turns = range(SIZES[size].rounds)
        own = [call and min(afresh(seconds, call) for _ in turns) for call in calls]
        spent = afresh(cost, *IFSCE, *words, "--quiet")
        show(name, [spent.seconds, *own], f"{spent.megabytes:12.0f}")

    for name, (given, written) in FEATURES.items():
        if name == "plain" or is_chosen(name):
            inputs = place / given
            settings = {key: place / v[1:] if str(v)[0] == "@" else v for key, v in written.items()}
            run = partial(ifsce.run, inputs, new, workers=0, quiet=True, **settings)
            measure(name, ["run", inputs, "--out", new, *_flags(settings)], run, _in_memory(inputs, settings))

    out = ifsce.run(place / "photos", scratch / size, classes="collection", workers=0, quiet=True, **K).out
    for format in FORMATS:
        if is_chosen(name := f"export {format}"):
            words = ["export", out, "--format", format, "--to", new / "to"]
            measure(name, words, partial(export, out, format, new / "to", quiet=True), None)
    if is_chosen("review"):
        for name, spent in _review(out, images.SIZES[size][0]).items():
            show(name, [spent])


def features(options, scratch):
    for size in options.sizes:
        title = "{} of {}x{}".format(SIZES[size].photographs, *images.SIZES[size])
        columns = "".join(f"{name:>9}  x plain" for name in ("command", "run", "segment"))
        print(f"\n{title + ', seconds':26}{columns}  command MB")
        _of_size(size, re.compile(options.only).search, scratch)
