"""Scenes whose classes colour alone cannot part, and strokes on them."""

import numpy as np

NAMES = ("smooth", "rough", "red")


def textured(seed, shape=(96, 128)):
    """An image and its classes from 1. The first two have the same mean colour."""
    rng = np.random.default_rng(seed)
    y, x = np.indices(shape) / np.reshape(shape, (2, 1, 1))
    truth = np.where(x + rng.uniform(-0.2, 0.2) * y < rng.uniform(0.4, 0.6), *rng.permutation([1, 2]))
    truth[np.hypot(y - rng.uniform(0.3, 0.7), x - rng.uniform(0.3, 0.7)) < 0.2] = 3
    colors = np.array([[0, 0, 0], [90, 130, 80], [90, 130, 80], [170, 70, 60]])[truth]
    noise = rng.normal(size=(*shape, 1)) * np.where(truth == 2, 25, 3)[..., None]
    return np.clip(colors * rng.uniform(0.9, 1.1) + noise, 0, 255).astype(np.uint8), truth.astype(np.uint8)


def strokes_on(truth):
    """Three lines across the image, three pixels thick."""
    rows = np.add.outer(np.arange(1, 4) * len(truth) // 4, range(3)).ravel()
    strokes = np.zeros_like(truth)
    strokes[rows] = truth[rows]
    return strokes
