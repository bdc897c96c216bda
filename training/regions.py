"""Fit the weights of `--method regions` to BSDS500's training images, and to nothing else.

python -m training.regions [DATA]             rewrite ifsce/pipeline/regions/weights.json
python -m training.regions [DATA] --folds 2   cross-validate the design, and write nothing

DATA holds bsds500/train/{images,truth}, and is IFSCE_DATA by default.
"""

import argparse
import json
import os
import re
import sys
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageFilter
from scipy.special import expit

from ifsce.pipeline import metrics
from ifsce.pipeline.pixels.picture import picture
from ifsce.pipeline.regions.cues import Graph, measure
from ifsce.pipeline.regions.diffusion import diffuse
from ifsce.pipeline.regions.features import FLOORS, features
from ifsce.pipeline.regions.graph import components, sums
from ifsce.pipeline.regions.hierarchy import COARSE, COARSE_SHARE, FINE_SHARE, merges
from ifsce.pipeline.regions.network import CLIP, WEIGHTS, Network, Networks
from ifsce.pipeline.regions.rounds import rounds
from ifsce.pipeline.regions.superpixels import superpixels
from ifsce.storage.inputs.labels import decode_labels

VARIANTS = 8
"""Of each photograph: itself, and copies that are cropped, scaled, mirrored, blurred and recoloured."""
COMMITTEE = 5
HIDDEN = {"strength": (16, 8), "fine": (24, 12), "coarse": (16, 8)}
LESSONS_PER_ROUND = {"strength": 500, "fine": 60, "coarse": 48}
STAKE_POWER = {"strength": 0.5, "fine": 0.5, "coarse": 0.3}
"""A border is drawn in proportion to this power of what is at stake there; see `lessons`."""
DECAY = {"strength": 0.1, "fine": 0.3, "coarse": 0.4}
"""Of the weights. The coarse networks see the fewest different borders, and overfit the soonest."""
STEPS = {"strength": 5000, "fine": 5000, "coarse": 2500}
BATCH, RATE = 512, 0.006
JITTER = 0.5
"""Of the natural logarithm of the odds, while lessons are gathered."""
CUTS = (0.4, 0.5, 2 / 3, 0.8, 1.0, 1.25)


class Example(NamedTuple):
    graph: Graph
    shared: np.ndarray
    """(superpixels, segments): the pixels in each segment of each annotator, one annotator after another."""
    starts: np.ndarray
    """Where each annotator's segments begin, and where the last one's end."""


def example(rgb, truths):
    pixels = picture(rgb)
    units = superpixels(pixels)
    tables = [metrics.shared_pixels(units.index, truth) for truth in truths]
    starts = np.cumsum([0, *(table.shape[1] for table in tables)])
    return Example(measure(pixels, units)[0], np.hstack(tables, dtype=np.float32), starts)


def varied(rgb, truths, rng, *, small):
    """Another picture of the scene, so that the weights learn neither its colours, framing nor sharpness."""
    rows, columns = rgb.shape[:2]
    height, width = (round(side * rng.uniform(0.7, 1)) for side in (rows, columns))
    top, left = rng.integers(rows - height + 1), rng.integers(columns - width + 1)
    zoom = rng.uniform(0.25, 0.6) if small else rng.uniform(0.7, np.sqrt(rows * columns / (height * width)))
    size, box = (int(width * zoom), int(height * zoom)), (left, top, left + width, top + height)
    image = Image.fromarray(rgb).resize(size, Image.Resampling.LANCZOS, box)
    if rng.random() < (0.7 if small else 0.15):
        image = image.filter(ImageFilter.GaussianBlur(rng.uniform(0.5, 1.8)))
    truths = [np.asarray(Image.fromarray(t).resize(size, Image.Resampling.NEAREST, box)) for t in truths]

    rgb = np.asarray(image, np.float32) / 255
    grey = rgb @ np.full((3, 1), 1 / 3, np.float32)
    saturation = rng.uniform(0.6, 1.3) * (rng.random() > 0.05)
    rgb = (grey + (rgb - grey) * saturation).clip(0, 1) ** rng.uniform(0.75, 1.33) * rng.uniform(0.8, 1)
    step = rng.choice([1, -1])
    return np.rint(rgb[:, ::step] * 255).astype(np.uint8), [truth[:, ::step] for truth in truths]


def examples(folder):
    """For each photograph, its variants."""
    found = []
    for number, path in enumerate(sorted((folder / "images").iterdir())):
        rgb, rng = np.asarray(Image.open(path)), np.random.default_rng(number)
        truths = decode_labels((folder / "truth" / f"{path.stem}.mat").read_bytes(), max_pixels=rgb.size)
        scenes = [varied(rgb, truths, rng, small=each % 4 == 3) for each in range(1, VARIANTS)]
        found.append([example(*scene) for scene in [(rgb, truths), *scenes]])
    return found


def information(one, other):
    """The entropy of two counts, times their sum."""
    total, tiny = one + other, np.float32(1e-9)
    return total * np.log(total + tiny) - one * np.log(one + tiny) - other * np.log(other + tiny)


def lessons(name, graph, seen, shared, annotators, rng):
    """Some borders' features, and the share of each split that the annotators' segments explain.

    That share is the mutual information of side and segment, over the entropy of the side. A merge lowers
    the variation of information exactly when it is below a half, and by an amount that grows with that
    entropy, so borders are drawn by such stakes.
    """
    stakes = information(*shared.sum(axis=1, dtype=float)[graph.pairs.T])
    chances = stakes ** STAKE_POWER[name]
    chosen = rng.choice(len(stakes), min(LESSONS_PER_ROUND[name], len(stakes)), p=chances / chances.sum())
    one, other = shared[graph.pairs[chosen].T].astype(float)
    whole = information(one.sum(axis=1), other.sum(axis=1)) / annotators
    unexplained = information(one, other).sum(axis=1) / annotators
    return np.log2(seen[:, chosen].T), (1 - unexplained / whole).astype(np.float32)


def learn(name, taught, rng, count=1):
    """So many networks, from different starts."""
    inputs, targets = map(np.concatenate, zip(*taught, strict=True))
    mean, deviation = inputs.mean(axis=0, dtype=float), inputs.std(axis=0, dtype=float)
    varies = deviation > 1e-3
    scaling = np.stack([mean, np.where(varies, deviation, 1)], axis=1).astype(np.float32)
    inputs = ((inputs - scaling[:, 0]) / scaling[:, 1]).clip(-CLIP, CLIP)
    networks = []
    for _ in range(count):
        layers = descend(name, inputs, targets, rng)
        layers[0][:-1][~varies] = 0
        networks.append(Network(*(part.round(3) for part in (scaling, *layers))))
    return tuple(networks)


def descend(name, inputs, targets, rng):
    """The layers that minimise the cross-entropy, by AdamW at a rate that falls to zero."""
    sizes = len(FLOORS), *HIDDEN[name], 1
    layers = [rng.normal(0, many**-0.5, (many + 1, few)).astype(np.float32) for many, few in pairwise(sizes)]
    momenta, energies = ([np.zeros_like(layer) for layer in layers] for _ in range(2))
    for step in range(1, STEPS[name] + 1):
        batch = rng.integers(len(inputs), size=BATCH)
        values = [inputs.take(batch, axis=0)]
        for layer in layers[:-1]:
            values.append(np.maximum(values[-1] @ layer[:-1] + layer[-1], 0))
        logits = (values[-1] @ layers[-1][:-1] + layers[-1][-1]) * np.float32(np.log(2))
        error = expit(logits) - targets[batch, None]
        rate = RATE * min(step / 100, 1 - step / STEPS[name])
        for layer, value, momentum, energy in reversed(
            [*zip(layers, values, momenta, energies, strict=True)]
        ):
            gradient = np.vstack([value.T @ error, error.sum(axis=0)])
            if layer is not layers[0]:
                error = error @ layer[:-1].T * (value > 0)
            # The small terms keep a dead unit's numbers from becoming subnormal, which is slow.
            momentum += 0.1 * (gradient + 1e-12 - momentum)
            energy += 0.01 * (gradient * gradient + 1e-12 - energy)
            layer[:-1] *= 1 - rate * DECAY[name]
            layer -= rate * momentum / np.sqrt(energy)
    return layers


def diffused(graph, strength):
    copy = Graph(graph.inside.copy(), graph.pairs, graph.borders.copy())
    diffuse(copy, strength.odds(features(graph)))
    return copy


class Jittery(NamedTuple):
    """A network that errs. On its own training images it would seldom meet the mistakes that it must mend."""

    network: Network
    rng: np.random.Generator

    def odds(self, seen):
        return self.network.odds(seen) * self.rng.lognormal(0, JITTER, seen.shape[1]).astype(np.float32)


def gather(scenes, networks, rng):
    """Merge each scene with these networks, and take lessons from the borders that they meet."""
    taught = {"fine": [], "coarse": []}
    for graph, shared, starts in scenes:
        graph = diffused(graph, networks.strength)
        for name, judge, *pace in [
            ("fine", networks.fine, FINE_SHARE, COARSE),
            ("coarse", Jittery(networks.coarse[0], rng), COARSE_SHARE),
        ]:
            for step in rounds(graph, [judge], *pace):
                taught[name].append(lessons(name, graph, step.features, shared, len(starts) - 1, rng))
                graph, shared = step.after, sums(shared, step.regions, len(step.after.inside))
    return taught


def fit(photographs):
    rng = np.random.default_rng(0)
    scenes = [scene for variants in photographs for scene in variants]
    first = [lessons("strength", g, features(g), shared, len(ends) - 1, rng) for g, shared, ends in scenes]
    (strength,) = learn("strength", first, rng)
    networks = Networks(strength, strength, (strength,))
    # The first two passes only steer the last towards the right kind of region, so few scenes will do.
    for some, committee in (scenes[::VARIANTS], 1), (scenes[1::5], 1), (scenes, COMMITTEE):
        taught = gather(some, networks, rng)
        (fine,) = learn("fine", taught["fine"], rng)
        networks = Networks(strength, fine, learn("coarse", taught["coarse"], rng, committee))
        print(f"Learnt from {len(some)} scenes.", file=sys.stderr)
    return networks


def scores(scene, networks):
    """At each of the CUTS."""
    graph, shared, starts = scene
    nodes = len(shared)
    hierarchy = merges(diffused(graph, networks.strength), np.arange(nodes), networks)
    found = []
    for made in hierarchy.odds.searchsorted(CUTS):
        table = sums(shared, *components(hierarchy.pairs[:made].astype(np.int32), nodes))
        found.append(metrics.pooled([metrics.table_scores(table[:, a:b]) for a, b in pairwise(starts)]))
    return found


def cross_validate(photographs, folds):
    held_out = []
    for fold in range(folds):
        networks = fit([each for number, each in enumerate(photographs) if number % folds != fold])
        held_out += [scores(variants[0], networks) for variants in photographs[fold::folds]]
    print("odds    PRI    VoI  covering")
    for odds, each in zip(CUTS, zip(*held_out, strict=True), strict=True):
        print("{:4.2f} {pri:6.4f} {voi:6.4f} {covering:9.4f}".format(odds, **metrics.pooled(each)))


def as_text(networks):
    """JSON with a line for each feature: its mean, its deviation, and its weight in each first unit."""

    def numbers(array):
        return array.astype(float).round(3).tolist()

    named = {"strength": networks.strength, "fine": networks.fine}
    named |= {f"coarse {number}": each for number, each in enumerate(networks.coarse, 1)}
    saved = {
        name: {
            "features": dict(zip(FLOORS, numbers(np.hstack([scaling, first[:-1]])), strict=True)),
            "bias": numbers(first[-1]),
            "second": numbers(second),
            "output": numbers(output),
        }
        for name, (scaling, first, second, output) in named.items()
    }
    text = json.dumps(saved, indent=1)
    return re.sub(r"\[[^][]*\]", lambda row: json.dumps(json.loads(row[0])), text) + "\n"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path, default=os.environ.get("IFSCE_DATA"))
    parser.add_argument("--folds", type=int, choices=range(2, 11), metavar="N")
    arguments = parser.parse_args()
    if not arguments.data or not (folder := arguments.data / "bsds500" / "train").is_dir():
        parser.error("give the folder that holds bsds500/train, or set IFSCE_DATA.")
    if arguments.folds:
        cross_validate(examples(folder), arguments.folds)
    else:
        WEIGHTS.write_text(as_text(fit(examples(folder))))


if __name__ == "__main__":
    main()
