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
from ifsce.pipeline.compiled.kernels import rare_kernel
from ifsce.pipeline.pixels.picture import Picture
from ifsce.settings import MOST_SHARED_CLASSES, values

_GOLDEN = np.arange(384) * (5**0.5 - 1) / 2 % 1
_FREEDOM = 5  # of the t distribution; the kernel's fourth power is (5 + 3) / 2
# The say of a class that fills the frame, in pixels. Neighbours are alike, so most add no evidence.
_SAY = 60.0
_MOST_CHANGE = 1000.0  # levels, as a standard deviation of the lights
_STARTS, _ROUNDS = 2, 6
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
        shares, means, precisions, scales, moves, pulls, curvatures, towards = _arrays(self)
        points = rgb.mT.astype(float, order="C")
        normal = np.zeros((_STARTS * len(points), 6))  # the lights, in standard deviations
        normal[1::_STARTS] = (points.mean(axis=2) - shares @ means) @ towards
        present = np.tile(shares, (len(normal), 1))
        for _ in range(_ROUNDS):
            centers = means + np.einsum("kaz,sz->ska", moves, normal)
            sums, likelihoods = _expect(points, centers, precisions, present * scales)
            likelihoods = _SAY * likelihoods - np.square(normal).sum(axis=1) / 2
            present, masses = 0.75 * sums[..., 4] + 0.25 * shares, sums[..., 3] + 1e-12
            says = says_of(masses)
            offsets = (sums[..., :3] / masses[..., None] - means) * says[..., None]
            system = (says @ curvatures).reshape(-1, 6, 6) + np.eye(6)
            normal = np.linalg.solve(system, np.einsum("kzb,skb->sz", pulls, offsets)[..., None])[..., 0]
        best = likelihoods.reshape(-1, _STARTS).argmax(axis=1) + np.arange(0, len(normal), _STARTS)
        return np.asarray(np.inner(normal[best], self.lights).round(1))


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
    offsets, slopes = np.reshape(light, (2, 3, 1))
    levels = 128 + (np.arange(256) - 128 - offsets) / np.maximum(1 + slopes / 128, _LEAST_CONTRAST)
    source = np.ascontiguousarray(rgb)
    target = np.empty_like(source)
    _translate(source.reshape(-1), np.rint(levels.clip(0, 255)).astype(np.uint8), target.reshape(-1))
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
    return shares, means, precisions, scales, moves, pulls, (pulls @ moves).reshape(-1, 36), towards


@rare_kernel
def _expect(
    images: Doubles3, centers: Doubles3, precisions: Doubles3, priors: Doubles2
) -> tuple[Doubles3, Doubles1]:
    """For each start and class, the means over the points of u x, u and r; and the mean log likelihoods.

    `images` is (images, 3, n). r is the chance that a point x is of the class, and u is r times the weight
    that the t cloud gives it.
    """
    (starts, k), n = priors.shape, images.shape[2]
    sums, likelihoods = np.zeros((starts, k, 5)), np.zeros(starts)
    chances, nearness = np.empty((k, n)), np.empty((k, n))
    for start in range(starts):
        axes, totals = images[start // _STARTS], np.zeros(n)
        for j in range(k):
            p, center, prior = precisions[j], centers[start, j], priors[start, j]
            xx, yy, zz, xy, xz, yz = p[0, 0], p[1, 1], p[2, 2], 2 * p[0, 1], 2 * p[0, 2], 2 * p[1, 2]
            red, green, blue = center[0], center[1], center[2]
            for point in range(n):
                x, y, z = axes[0, point] - red, axes[1, point] - green, axes[2, point] - blue
                near = _FREEDOM / (
                    _FREEDOM + x * (xx * x + xy * y + xz * z) + y * (yy * y + yz * z) + zz * z * z
                )
                nearness[j, point], chances[j, point] = near, prior * (near * near) * (near * near)
            for point in range(n):
                totals[point] += chances[j, point]
        for point in range(n):
            likelihoods[start] += np.log(totals[point]) / n
            totals[point] = 1 / (n * totals[point])
        for j in range(k):
            red = green = blue = mass = share = 0.0
            for point in range(n):
                chance = chances[j, point] * totals[point]
                u = chance * nearness[j, point] * ((_FREEDOM + 3) / _FREEDOM)
                red, green, blue = (
                    red + u * axes[0, point],
                    green + u * axes[1, point],
                    blue + u * axes[2, point],
                )
                mass, share = mass + u, share + chance
            for field, value in enumerate((red, green, blue, mass, share)):
                sums[start, j, field] = value
    return sums, likelihoods


@rare_kernel
def _translate(source: Bytes1, levels: Bytes2, target: Out[Bytes1]) -> None:
    for pixel in range(len(source) // 3):
        for channel in range(3):
            place = np.uint64(3 * pixel + channel)
            target[place] = levels[channel, source[place]]
