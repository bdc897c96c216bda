"""Rebuild examples/samples, on which the manual's jobs are tried.

All are paintings. `painted.csv` has their true answers, for the tests.
"""

import csv
import json
from pathlib import Path

import numpy as np
import rasterio
import tifffile
from PIL import Image, ImageDraw
from rasterio.warp import transform
from scipy.ndimage import binary_erosion, gaussian_filter, shift
from skimage import data

SAMPLES = Path(__file__).parent / "samples"
FINE = 3  # shapes are drawn this many times too large, so that their edges blend as a camera's do


class Canvas:
    """A picture, and the share of each of its pixels that shapes cover."""

    def __init__(self, ground):
        self.picture = Image.fromarray(ground.clip(0, 255).astype(np.uint8))
        self.picture = self.picture.resize([FINE * side for side in self.picture.size])
        self.covered = Image.new("L", self.picture.size)

    def draw(self, outline, color):
        """`outline` is complex: column + i row."""
        points = [(FINE * z.real, FINE * z.imag) for z in outline]
        ImageDraw.Draw(self.picture).polygon(points, tuple(int(value) for value in color))
        ImageDraw.Draw(self.covered).polygon(points, 255)

    def finish(self):
        return np.asarray(self.picture.reduce(FINE), float), np.asarray(self.covered.reduce(FINE)) / 255


def oval(center, length, width, angle, pointed=False):
    turn = np.linspace(0, 2 * np.pi, 60)
    across = np.sin(turn) * (np.abs(np.sin(turn)) ** 0.6 if pointed else 1)
    return center + np.exp(1j * angle) * (length * np.cos(turn) + 1j * width * across) / 2


def mottling(rng, shape, size):
    noise = gaussian_filter(rng.normal(size=shape), size)
    return noise / noise.std()


def soil(rng, shape, color=(150, 120, 92)):
    gravel = np.roll(data.gravel(), rng.integers(512, size=2), (0, 1)) / 128
    gravel = np.pad(gravel, [(0, side) for side in shape], "wrap")[: shape[0], : shape[1]]
    return (0.6 + 0.35 * gravel + 0.04 * mottling(rng, shape, 30))[..., None] * color


def rosette(canvas, rng, center, radius, leaves=8):
    start = rng.uniform(0, 2 * np.pi)
    for leaf in range(leaves):
        angle, length = start + 2.4 * leaf, radius * (1 - 0.5 * leaf / leaves)
        green = np.array([84, 142, 58]) * rng.uniform(0.8, 1.2) + rng.normal(0, 4, 3)
        middle = center + np.exp(1j * angle) * length / 2
        canvas.draw(oval(middle, length, 0.5 * length, angle, pointed=True), green)


def photographed(rng, picture):
    return (picture * rng.uniform(0.94, 1.06) + rng.normal(0, 2, picture.shape)).clip(0, 255).astype(np.uint8)


def place(path):
    (SAMPLES / path).parent.mkdir(parents=True, exist_ok=True)
    return SAMPLES / path


def save(rng, path, picture):
    Image.fromarray(photographed(rng, picture)).save(place(path), quality=80, subsampling=0, optimize=True)


def field(rng):
    """The share of each photograph that is plant."""
    for number, (plants, radius) in enumerate([(9, 34), (14, 44), (24, 52), (6, 46)], 1):
        canvas = Canvas(soil(rng, (300, 400)))
        for _ in range(plants):
            rosette(canvas, rng, complex(*rng.uniform(0, (400, 300))), radius * rng.uniform(0.7, 1.3))
        picture, covered = canvas.finish()
        save(rng, f"field/plot{number}.jpg", picture)
        yield f"plot{number}.jpg", "", covered.mean()


def leaves(rng):
    """The share of each leaf that is lesion. The first two get strokes."""
    shape = (300, 400)
    for number, spots in enumerate([9, 16, 3, 26], 1):
        angle = rng.uniform(-0.4, 0.4)
        blade = Canvas(np.zeros((*shape, 3)))
        blade.draw(oval(200 + 150j, 360, rng.uniform(170, 200), angle, pointed=True), (88, 138, 60))
        _, leaf = blade.finish()
        for along in range(-140, 120, 36):
            for side in (-0.8, 0, 0.8):
                middle = 200 + 150j + np.exp(1j * angle) * (along + 45 * np.exp(1j * side))
                blade.draw(oval(middle, 100, 2.5, angle + side), (130, 170, 92))
        lesions = Canvas(blade.finish()[0])
        for row, column in rng.choice(np.argwhere(leaf == 1), spots):
            size = rng.uniform(16, 38)
            lesions.draw(oval(complex(column, row), 1.3 * size, size, rng.uniform(0, 3)), (128, 92, 48))
        picture, lesion = lesions.finish()
        picture *= (1 + 0.05 * mottling(rng, shape, 14) + 0.1 * lesion * mottling(rng, shape, 1.2))[..., None]
        shadow = gaussian_filter(shift(leaf, (14, 10), order=0), 5)
        card = (1 - 0.5 * shadow)[..., None] * (214, 204, 186)
        save(rng, f"leaves/leaf{number}.jpg", card + leaf[..., None] * (picture - card))
        yield f"leaf{number}.jpg", "", (lesion * leaf).sum() / leaf.sum()
        if number <= 2:
            strokes(f"strokes/leaf{number}.png", [leaf == 0, (leaf == 1) & (lesion == 0), leaf * lesion == 1])
    place("strokes/classes.txt").write_text("card\nhealthy\nlesion\n", newline="\n")


def strokes(path, classes):
    """Three wavy lines across the picture, broken wherever they come near a border between classes."""
    rows, columns = np.indices(classes[0].shape)
    lines = (rows + 22 * np.sin(columns / 30) - 55) % 90 < 6
    labels = sum(n * (lines & binary_erosion(inside, iterations=2)) for n, inside in enumerate(classes, 1))
    image = Image.fromarray(labels.astype(np.uint8))
    image.putpalette([0, 0, 0, 70, 130, 220, 60, 200, 90, 240, 60, 60])
    image.save(place(path))


def trays(rng):
    """Square millimetres of plant in each of 2 x 3 pots, at 0.5 mm a pixel."""
    pots = [(row, column) for row in range(2) for column in range(3)]
    for genotype, vigour in [("wt", 1), ("dwarf", 0.65)]:
        seeds = rng.integers(1000, size=len(pots))
        for day in (10, 15, 20):
            ground = soil(rng, (260, 390), (104, 82, 64))
            ground[((np.indices((260, 390)) + 5) % 130 < 10).any(axis=0)] = (52, 48, 46)
            canvas = Canvas(ground)
            for (row, column), seed in zip(pots, seeds, strict=True):
                plant = np.random.default_rng(seed)
                radius = 2.7 * day * vigour * plant.uniform(0.85, 1.1)
                rosette(canvas, plant, 130 * complex(column + 0.5, row + 0.5), radius, day // 2)
            picture, covered = canvas.finish()
            save(rng, f"trays/{genotype}_day{day}.jpg", picture)
            for row, column in pots:
                area = covered.reshape(2, 130, 3, 130)[row, :, column].sum() * 0.5**2
                yield f"{genotype}_day{day}.jpg", f"{'AB'[row]}{column + 1}", area


def seeds(rng):
    """The number of seeds in each scan, among specks of dust. Some touch."""
    for name, count, length in [("large", 30, 58), ("small", 60, 40)]:
        canvas, taken = Canvas(np.full((420, 560, 3), (236, 238, 240))), np.zeros((420, 560), bool)
        for _ in range(count):
            while True:
                size, center = length * rng.uniform(0.85, 1.15), complex(*rng.uniform(40, (520, 380)))
                outline = oval(center, size, 0.65 * size, rng.uniform(0, np.pi))
                seed = Image.new("1", (560, 420))
                ImageDraw.Draw(seed).polygon([(z.real, z.imag) for z in outline], 1)
                if (taken & seed).sum() < 0.03 * np.sum(seed):
                    break
            taken |= seed
            canvas.draw(outline, np.array([150, 104, 56]) * rng.uniform(0.85, 1.15))
        for _ in range(12):
            canvas.draw(oval(complex(*rng.uniform(0, (560, 420))), 5, 3, rng.uniform(0, 3)), (110, 90, 70))
        picture, covered = canvas.finish()
        save(
            rng, f"seeds/{name}.jpg", picture * (1 + 0.04 * covered * mottling(rng, (420, 560), 2))[..., None]
        )
        yield f"{name}.jpg", "", count


def geojson(path, key, rings):
    features = [
        {"type": "Feature", "properties": {key: name}, "geometry": {"type": "Polygon", "coordinates": [ring]}}
        for name, ring in rings.items()
    ]
    place(path).write_text(json.dumps({"type": "FeatureCollection", "features": features}), newline="\n")


def slide(rng):
    """The stained share of two regions of a section with brown glands, at 0.5 micrometres a pixel."""
    shape = (512, 512)
    canvas = Canvas((1 + 0.03 * mottling(rng, shape, 3))[..., None] * (214, 214, 226))
    for row, column in np.mgrid[40:512:86, 40:512:86].reshape(2, -1).T:
        center, angle = complex(column, row) + complex(*rng.uniform(-12, 12, 2)), rng.uniform(0, np.pi)
        size = (92 - (row + column) / 20) * rng.uniform(0.85, 1.1)
        canvas.draw(oval(center, size, 0.72 * size, angle), np.array([156, 112, 74]) * rng.uniform(0.9, 1.1))
    picture, covered = canvas.finish()
    picture *= (1 + 0.07 * covered * mottling(rng, shape, 2))[..., None]
    layout = {
        "tile": (256, 256),
        "compression": "jpeg",
        "metadata": {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5},
    }
    tifffile.imwrite(place("slides/colon.ome.tif"), photographed(rng, picture), **layout)
    rings = {
        "upper": [[20, 30], [230, 20], [200, 200], [30, 270], [20, 30]],
        "lower": [[290, 290], [490, 250], [495, 490], [260, 495], [290, 290]],
    }
    geojson("outlines/colon.geojson", "name", rings)
    for name, ring in rings.items():
        inside = Image.new("1", shape)
        ImageDraw.Draw(inside).polygon(list(map(tuple, ring)), 1)
        yield "colon.ome.tif", name, covered[np.asarray(inside)].mean()


def orthomosaic(rng):
    """The cover of 2 x 4 plots of 2 x 3 m, at 2 cm a pixel. The place on the map is made up."""
    canvas = Canvas(soil(rng, (400, 560)))
    corners = {f"P{n + 1}": (35 + 185 * (n // 4), 35 + 130 * (n % 4)) for n in range(8)}
    for top, left in corners.values():
        radius = rng.uniform(7, 17)
        for row, column in np.mgrid[12:150:14, 17:100:33].reshape(2, -1).T:
            rosette(canvas, rng, complex(left + column, top + row), radius * rng.uniform(0.7, 1.2))
    picture, covered = canvas.finish()
    on_map = rasterio.Affine(0.02, 0, 500_000, 0, -0.02, 5_600_000)
    layout = {"height": 400, "width": 560, "count": 3, "dtype": "uint8", "tiled": True, "compress": "jpeg"}
    with rasterio.open(place("drone/trial.tif"), "w", crs="EPSG:32632", transform=on_map, **layout) as file:
        file.write(photographed(rng, picture).transpose(2, 0, 1))
    rings = {}
    for name, (top, left) in corners.items():
        columns, rows = left + np.array([0, 0, 100, 100, 0]), top + np.array([0, 150, 150, 0, 0])
        east, north = on_map.c + on_map.a * columns, on_map.f + on_map.e * rows
        rings[name] = np.transpose(transform("EPSG:32632", "EPSG:4326", east, north)).round(9).tolist()
        yield "trial.tif", name, covered[top : top + 150, left : left + 100].mean()
    geojson("drone/plots.geojson", "plot", rings)


if __name__ == "__main__":
    with place("painted.csv").open("w", newline="") as table:
        writer = csv.writer(table, lineterminator="\n")
        writer.writerow(["path", "zone", "painted"])
        for paint in (field, leaves, trays, seeds, slide, orthomosaic):
            writer.writerows((*row[:2], f"{row[2]:.4g}") for row in paint(np.random.default_rng(1)))
