"""From any number of bands to three channels: one mixture to cluster, and one to show.

A mixture is (3, bands + 1): the weight of each 8-bit band in red, green and blue, and then an offset.
"""

import colorsys

import numpy as np

from ifsce.pipeline.compiled.arrays import Bytes3, Doubles2
from ifsce.pipeline.pixels.sampling import pieces

Mixture = tuple[tuple[float, ...], ...]

# Grey, red against green, and yellow against blue: the first component gets the cube's longest line.
_AXES = np.array([[1, 1, 1], [1, -1, 0], [1, 1, -2]]) / np.sqrt([[3], [2], [6]])


def projection(squares: Bytes3) -> Mixture:
    """The three directions in which neighbours vary together most, from (n, 4, bands) squares of them.

    Noise varies as much as any signal, but not with its neighbours. So the components are those of the
    covariance between neighbours, and a band fades as its correlation between them nears zero.
    """
    bands = squares.shape[2]
    values = squares.reshape(-1, bands).astype(float)
    centred = values - values.mean(axis=0)
    means = centred.reshape(squares.shape).mean(axis=1)
    total = centred.T @ centred / len(centred)
    shared = (4 * means.T @ means / len(means) - total) / 3
    coherence = np.maximum(shared.diagonal(), 0) / np.maximum(total.diagonal(), 1e-9)
    weights = np.minimum(2 * coherence / coherence.max(), 1) if coherence.any() else np.ones(bands)

    components = np.linalg.eigh(shared * np.outer(weights, weights))[1][:, ::-1][:, :3].T
    components = components * np.where(components.sum(axis=1, keepdims=True) < 0, -1, 1)
    mix = _AXES[: len(components)].T @ (components * weights)
    mixed = values @ mix.T
    low, high = mixed.min(axis=0), mixed.max(axis=0)
    gain = 255 / max((high - low).max(), 1)
    return _plain(np.column_stack([gain * mix, 127.5 - gain * (low + high) / 2]))


def composite(bands: int) -> Mixture:
    """Green and magenta for two bands; red, green and blue for three; for more, hues from blue to red."""
    if bands <= 3:
        colors = np.eye(3) if bands == 3 else np.array([[0.0, 1, 0], [1, 0, 1]])
    else:
        colors = np.array([colorsys.hsv_to_rgb(hue, 1, 1) for hue in np.linspace(2 / 3, 0, bands)])
    return _plain(np.column_stack([(colors / colors.sum(axis=0)).T, np.zeros(3)]))


def mixed(channels: Bytes3, mixture: Mixture) -> Bytes3:
    """(rows, columns, 3). It is summed in whole numbers, so a pixel's colour is the same in any window."""
    weights = np.rint(np.array(mixture) * 2**12).astype(np.int32)
    rgb = np.empty((*channels.shape[:2], 3), np.uint8)
    for piece in pieces(channels):
        planes = np.moveaxis(channels[piece], 2, 0).astype(np.int32, order="C")
        for channel, row in enumerate(weights):
            total = np.einsum("b,brc->rc", row[:-1], planes) + (row[-1] + 2**11)
            rgb[(*piece, channel)] = (total >> 12).clip(0, 255)
    return rgb


def _plain(mixture: Doubles2) -> Mixture:
    return tuple(map(tuple, (mixture.round(4) + 0.0).tolist()))
