"""Light that changes between images: finding one image's, and taking it out of the image as a whole.

A *light* is six numbers. In each channel it moves a level v by offset + slope x (v - 128) / 128, which covers
exposure, white balance, haze and the strength of a stain. Lights are normally distributed, and each class is
a Student's t cloud about its moved mean. No class can move alone.
"""

from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ifsce.pipeline.collection.fields import fields, list_of
from ifsce.pipeline.compiled.arrays import Bytes1, Bytes2, Bytes3, Doubles1, Doubles2, Doubles3, Out
from ifsce.pipeline.compiled.kernels import helper, rare_kernel
from ifsce.pipeline.pixels.picture import Picture
from ifsce.pipeline.pixels.totals import BLOCK
from ifsce.settings import MOST_SHARED_CLASSES, values

_GOLDEN = np.arange(384) * (5**0.5 - 1) / 2 % 1
_FREEDOM = 5  # of the t distribution; the kernel's fourth power is (5 + 3) / 2
# The say of a class that fills the frame, in pixels. Neighbours are alike, so most add no evidence.
_SAY = 60.0
_MOST_CHANGE = 1000.0  # levels, as a standard deviation of the lights
_ROUNDS = 6
_LEAST_SPREAD, _LEAST_CONTRAST = 3.0, 0.25


class Lighting(NamedTuple):
    """Plain numbers, in levels of `Picture.rgb`."""

    clouds: tuple[tuple[float, ...], ...]
    """For each class its usual share, its mean (3), and a square root (3 x 3) of its covariance."""
    lights: tuple[tuple[float, ...], ...]
    """A square root (6 x 6) of the lights' covariance."""

    @classmethod
    def of(cls, shares: Doubles1, means: Doubles2, covariances: Doubles3, lights: Doubles2) -> Self:
        """From (k,), (k, 3), (k, 3, 3) and the lights' covariance, (6, 6)."""
        roots = np.linalg.cholesky(covariances + 1e-6 * np.eye(3)).reshape(-1, 9)
        clouds = np.column_stack([shares.round(3), means.round(1), roots.round(1)]) + 0.0
        # Among unrelated images, the estimate can grow without bound.
        variances, axes = np.linalg.eigh(lights)
        lights = (axes * variances.clip(0, _MOST_CHANGE**2)) @ axes.T
        root = np.linalg.cholesky(lights + 1e-6 * np.eye(6)).round(2) + 0.0
        return cls(tuple(map(tuple, clouds.tolist())), tuple(map(tuple, root.tolist())))

    def content(self) -> dict[str, Any]:
        return {
            name: [" ".join(map("{:g}".format, row)) for row in rows] for name, rows in self._asdict().items()
        }

    @classmethod
    def read(cls, content: Any) -> Self:
        """Raises ValueError, with the words that complete "... must be"."""

        def rows(length: int, fewest: int, most: int) -> values.Parser:
            numbers = list_of(values.number(-10_000, 10_000), length, length)
            return list_of(lambda line: numbers(str(line).split()), fewest, most)

        try:
            parsers = {"clouds": rows(13, 1, 2 * MOST_SHARED_CLASSES), "lights": rows(6, 6, 6)}
            return cls(*fields(content, parsers, ""))
        except ValueError:
            raise ValueError("as ifsce wrote it") from None

    def relit(self, picture: Picture) -> Picture:
        """As it would be under the usual light. It has a kept pixel."""
        return replace(picture, rgb=corrected(picture.rgb, self.lights_of(scattered(picture)[None])[0]))

    def lights_of(self, rgb: Bytes3) -> Doubles2:
        """(images, 6): the likeliest light for each of (images, n, 3) pixels, by EM. Any class may be absent.

        It starts from the usual light, and from the one that would give the usual shares this mean colour.
        """
        arrays = _arrays(self)
        normal = [_likeliest(each.T.astype(float, order="C"), *arrays) for each in rgb]
        return np.asarray(np.inner(normal, self.lights).round(1))


def says_of(shares: Doubles2) -> Doubles2:
    """For how many independent pixels the mean colour of a class with this share of an image counts."""
    return _SAY * np.sqrt(shares)


def responses(means: Doubles2) -> Doubles3:
    """(k, 3, 6): how each of these colours moves with a light."""
    slopes = (means[:, :, None] - 128) / 128 * np.eye(3)
    return np.concatenate([np.broadcast_to(np.eye(3), slopes.shape), slopes], axis=2)


def scattered(picture: Picture) -> Bytes2:
    """(n, 3): a few kept pixels from all over. Steps of the golden ratio fall in with no pattern."""
    keep = picture.keep
    kept = np.flatnonzero(keep) if any(keep.strides) and not keep.all() else None
    places = (_GOLDEN * (keep if kept is None else kept).size).astype(np.intp)
    return np.asarray(picture.rgb.reshape(-1, 3).take(places if kept is None else kept[places], axis=0))


def corrected(rgb: NDArray[np.uint8], light: Doubles1) -> NDArray[np.uint8]:
    """8-bit colours of any shape, as they would be under the usual light."""
    source = np.ascontiguousarray(rgb)
    target = np.empty_like(source)
    _correct(source.reshape(-1), np.ascontiguousarray(light), target.reshape(-1))
    return target


@lru_cache(maxsize=4)
def _arrays(lighting: Lighting) -> tuple[NDArray[np.float64], ...]:
    """What every image's search needs. Lights are in standard deviations."""
    clouds = np.array(lighting.clouds)
    shares, means, roots = np.maximum(clouds[:, 0], 1e-3), clouds[:, 1:4], clouds[:, 4:].reshape(-1, 3, 3)
    shares, floor = shares / shares.sum(), _LEAST_SPREAD**2 * np.eye(3)
    precisions, moves = np.linalg.inv(roots @ roots.mT + floor), responses(means) @ np.array(lighting.lights)
    pulls, mixed = moves.mT @ precisions, np.einsum("k,kaz->az", shares, moves)
    scales, towards = np.sqrt(np.linalg.det(precisions)), np.linalg.solve(mixed @ mixed.T + floor, mixed)
    return tuple(
        map(np.ascontiguousarray, (shares, means, precisions, scales, moves, pulls, pulls @ moves, towards))
    )


@rare_kernel
def _likeliest(
    axes: Doubles2,
    shares: Doubles1,
    means: Doubles2,
    precisions: Doubles3,
    scales: Doubles1,
    moves: Doubles3,
    pulls: Doubles3,
    curvatures: Doubles3,
    towards: Doubles2,
) -> Doubles1:
    """(6,): the light of (3, n) pixels, in standard deviations."""
    k, n = len(shares), axes.shape[1]
    starts, likelihoods = np.zeros((2, 6)), np.zeros(2)
    for axis in range(3):
        gap = 0.0
        for point in range(n):
            gap += axes[axis, point] / n
        for j in range(k):
            gap -= shares[j] * means[j, axis]
        for z in range(6):
            starts[1, z] += gap * towards[axis, z]

    centers, priors, system = np.empty((k, 3)), np.empty(k), np.empty((6, 7))
    for start in range(2):
        light = starts[start]
        for j in range(k):
            priors[j] = shares[j] * scales[j]
        for turn in range(_ROUNDS):
            for j in range(k):
                for axis in range(3):
                    centers[j, axis] = means[j, axis]
                    for z in range(6):
                        centers[j, axis] += moves[j, axis, z] * light[z]
            sums, densities = _expect(axes, centers, precisions, priors)
            if turn == _ROUNDS - 1:
                for point in range(n):
                    likelihoods[start] += _SAY * np.log(densities[point]) / n
                for z in range(6):
                    likelihoods[start] -= light[z] * light[z] / 2
            for y in range(6):
                for z in range(7):
                    system[y, z] = y == z
            for j in range(k):
                priors[j], mass = (0.75 * sums[j, 4] + 0.25 * shares[j]) * scales[j], sums[j, 3] + 1e-12
                say = _SAY * np.sqrt(mass)
                for y in range(6):
                    for z in range(6):
                        system[y, z] += say * curvatures[j, y, z]
                    for axis in range(3):
                        system[y, 6] += say * pulls[j, y, axis] * (sums[j, axis] / mass - means[j, axis])
            _solve(system, light)
    best: Doubles1 = starts[int(likelihoods[1] > likelihoods[0])]
    return best


@helper
def _expect(
    axes: Doubles2, centers: Doubles2, precisions: Doubles3, priors: Doubles1
) -> tuple[Doubles2, Doubles1]:
    """For each class, the means over the points of u x, u and r; and each point's density.

    r is the chance that a point x is of the class, and u is r times the weight that the t cloud gives it.
    """
    k, n = len(priors), axes.shape[1]
    sums, densities, chances, nearness = np.empty((k, 5)), np.zeros(n), np.empty((k, n)), np.empty((k, n))
    for j in range(k):
        p, prior, red, green, blue = precisions[j], priors[j], centers[j, 0], centers[j, 1], centers[j, 2]
        xx, yy, zz, xy, xz, yz = p[0, 0], p[1, 1], p[2, 2], 2 * p[0, 1], 2 * p[0, 2], 2 * p[1, 2]
        for point in range(n):
            x, y, z = axes[0, point] - red, axes[1, point] - green, axes[2, point] - blue
            near = _FREEDOM / (_FREEDOM + x * (xx * x + xy * y + xz * z) + y * (yy * y + yz * z) + zz * z * z)
            nearness[j, point], chances[j, point] = near, prior * (near * near) * (near * near)
        for point in range(n):
            densities[point] += chances[j, point]
    for j in range(k):
        red = green = blue = mass = share = 0.0
        for point in range(n):
            chance = chances[j, point] / (n * densities[point])
            u = chance * nearness[j, point] * ((_FREEDOM + 3) / _FREEDOM)
            red, green, blue = red + u * axes[0, point], green + u * axes[1, point], blue + u * axes[2, point]
            mass, share = mass + u, share + chance
        sums[j, 0], sums[j, 1], sums[j, 2], sums[j, 3], sums[j, 4] = red, green, blue, mass, share
    return sums, densities


@helper
def _solve(system: Doubles2, answer: Doubles1) -> None:
    """By elimination. `system` is a positive definite matrix with the right-hand side beside it."""
    size = len(answer)
    for pivot in range(size):
        for row in range(size):
            factor = (row != pivot) * system[row, pivot] / system[pivot, pivot]
            for column in range(size + 1):
                system[row, column] -= factor * system[pivot, column]
    for row in range(size):
        answer[row] = system[row, size] / system[row, row]


@rare_kernel
def _correct(source: Bytes1, light: Doubles1, target: Out[Bytes1]) -> None:
    """The channels' gains and shifts are laid out for a block of pixels, so that the loop vectorises."""
    gains, shifts = np.empty(3 * BLOCK, np.float32), np.empty(3 * BLOCK, np.float32)
    for channel in range(3):
        gain = 1 / max(1 + light[3 + channel] / 128, _LEAST_CONTRAST)
        for place in range(channel, 3 * BLOCK, 3):
            gains[place], shifts[place] = gain, 128.5 - (128 + light[channel]) * gain
    for start in range(0, len(source), 3 * BLOCK):
        levels, lit = source[start : start + 3 * BLOCK], target[start : start + 3 * BLOCK]
        for place in range(len(levels)):
            level = np.int32(np.float32(levels[place]) * gains[place] + shifts[place])
            lit[place] = min(max(level, np.int32(0)), np.int32(255))
