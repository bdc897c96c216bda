"""Painted heaps of touching objects, and long single ones, whose true numbers are known."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree


def ellipse(long, short, angle, shift=(0.0, 0.0)):
    """A square patch with an odd side."""
    reach = int(long) + 3
    rows, columns = np.mgrid[-reach : reach + 1, -reach : reach + 1] - np.reshape(shift, (2, 1, 1))
    along, across = (
        rows * np.cos(angle) + columns * np.sin(angle),
        columns * np.cos(angle) - rows * np.sin(angle),
    )
    return (along / long) ** 2 + (across / short) ** 2 <= 1


def heaps(seed, count=300, radii=(9, 15), aspects=(1, 1), overlap=0.08, size=12, side=1000):
    """Ellipses, numbered from 1, in heaps of up to `size`.

    Each is pushed against its heap until it covers up to `overlap` of itself, or of one that is there.
    """
    random = np.random.default_rng(seed)
    ids, areas = np.zeros((side, side), int), [1]
    margin = int(radii[1] * aspects[1]) + 5
    while len(areas) <= count:
        centre = random.uniform(margin, side - margin, 2)
        for _ in range(random.integers(1, size + 1)):
            short = random.uniform(*radii)
            shape = ellipse(
                short * random.uniform(*aspects), short, random.uniform(0, np.pi), random.random(2)
            )
            way, reach = random.uniform(0, 2 * np.pi), len(shape) // 2
            allowed, found = random.uniform(0.1, 1) * overlap, None
            for distance in range(4 * margin, -1, -1):
                row, column = (centre + distance * np.array([np.cos(way), np.sin(way)])).astype(int)
                if not margin <= min(row, column) <= max(row, column) < side - margin:
                    continue
                patch = ids[row - reach : row + reach + 1, column - reach : column + reach + 1]
                covered = np.bincount(patch[shape], minlength=len(areas))[1:]
                if covered.sum() > allowed * shape.sum() or (covered > allowed * np.array(areas[1:])).any():
                    if found is not None:
                        break
                else:
                    found = patch
            if found is not None:
                found[shape & (found == 0)] = len(areas)
                areas.append(shape.sum())
    return ids


def long_objects(seed, radii=(3, 14), cell=200, across=6):
    """Rods, long ellipses, arcs, waves and tapering roots, numbered from 1."""
    random = np.random.default_rng(seed)
    mask = np.zeros((across * cell, across * cell), bool)
    t = np.linspace(-1, 1, 200)
    rows, columns = np.mgrid[:cell, :cell] - cell / 2
    for number, (i, j) in enumerate(np.ndindex(across, across)):
        radius, angle = random.uniform(*radii), random.uniform(0, np.pi)
        x, y, widths = [
            (t, 0 * t, 1),
            (t, 0 * t, np.sqrt(1.01 - t**2)),
            (0.7 * np.sin(2 * t), 0.7 * np.cos(2 * t), 1),
            (t, 0.25 * np.sin(4 * t), 1),
            (t, 0.3 * t**2, 0.7 + 0.3 * t),
            (t, 0.1 * np.sin(3 * t), 1 + 0.12 * np.sin(7 * t)),
        ][number % 6]
        path = (x + 1j * y) * np.exp(1j * angle) * cell * 0.37
        patch = mask[i * cell : (i + 1) * cell, j * cell : (j + 1) * cell]
        for point, width in zip(path, np.maximum(radius * widths + 0 * t, 1), strict=True):
            patch |= (rows - point.real) ** 2 + (columns - point.imag) ** 2 <= width**2
    return mask * np.kron(1 + np.arange(across**2).reshape(across, -1), np.ones((cell, cell), int))


def roughened(mask, seed, noise=0.12):
    """As a blurred and noisy photograph would give it, without specks."""
    grain = ndimage.gaussian_filter(np.random.default_rng(seed).normal(0, noise * 2.5, mask.shape), 0.7)
    rough = ndimage.gaussian_filter(mask * 1.0, 1) + grain > 0.5
    pieces = ndimage.label(rough, np.ones((3, 3)))[0]
    return (np.bincount(pieces.ravel()) > 20)[pieces] & rough


def pack(radius, spacing, reach=6, jitter=0.2):
    """A round, tight pack of discs whose centres are `spacing` radii apart, numbered from 1."""
    i, j = np.mgrid[-2 * reach : 2 * reach, -2 * reach : 2 * reach].reshape(2, -1)
    centres = np.column_stack([i * np.sqrt(0.75), j + i / 2])
    centres = (centres[np.hypot(*centres.T) <= reach] + reach + 1) * spacing * radius
    centres += np.random.default_rng(0).normal(0, jitter, centres.shape)
    side = int(2 * (reach + 1) * spacing * radius)
    distance, nearest = KDTree(centres).query(np.moveaxis(np.mgrid[:side, :side], 0, -1))
    return (distance <= radius) * (nearest + 1)


def speckled(ids, seed, share):
    """With that share of the pixels missing, as in dim and grainy nuclei, and with no loose specks."""
    kept = (ids > 0) & (np.random.default_rng(seed).random(ids.shape) > share)
    pieces = ndimage.label(kept, np.ones((3, 3)))[0]
    return ids * kept * (np.bincount(pieces.ravel()) > 20)[pieces]
