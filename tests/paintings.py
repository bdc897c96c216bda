"""Noisy painted scenes whose classes are known."""

import numpy as np
from scipy.ndimage import gaussian_filter

LAYOUTS = ("bands", "cells", "discs", "tiles", "confetti")
LEAST_GAP = 60


def paints(rng, k):
    """(k, 3): random colours that are at least LEAST_GAP apart."""
    chosen = []
    while len(chosen) < k:
        color = rng.uniform(10, 245, 3)
        if all(np.linalg.norm(color - other) >= LEAST_GAP for other in chosen):
            chosen.append(color)
    return np.array(chosen)


def layout(rng, name, k, shape):
    """(rows, columns): classes from 0, all of which occur."""
    rows, columns = np.indices(shape)
    if name == "bands":
        edges = np.cumsum(rng.uniform(1, 4, k))
        return np.searchsorted(edges / edges[-1] * shape[1], columns, side="right")
    if name in ("tiles", "confetti"):
        side = 8 if name == "tiles" else 1
        return rng.integers(0, k, shape)[rows // side, columns // side]
    spots = rng.random((3 * k, 2)) * shape
    distances = np.hypot(rows[..., None] - spots[:, 0], columns[..., None] - spots[:, 1])
    truth = distances.argmin(axis=2) % k
    if name == "discs":
        truth[distances.min(axis=2) > 0.07 * min(shape)] = 0
    return truth


def painting(seed, k, name="cells", *, noise=8.0, blur=0.0, shade=0.0, shape=(96, 128)):
    """An 8-bit image and its truth. `blur` is in pixels, and the light falls by `shade` across it."""
    rng = np.random.default_rng(seed)
    truth = layout(rng, name, k, shape)
    image = gaussian_filter(paints(rng, k)[truth], (blur, blur, 0))
    image *= np.linspace(1, 1 - shade, shape[1])[:, None]
    return (image + rng.normal(0, noise, image.shape)).round().clip(0, 255).astype(np.uint8), truth
