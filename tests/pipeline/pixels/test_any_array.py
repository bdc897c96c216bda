"""What holds for every method, whatever array it is given. Warnings are errors here, as in all tests."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ifsce import segment
from ifsce.settings import METHODS

TYPES = {
    "u1": lambda image: image,
    "u2": lambda image: image * np.uint16(257),
    ">u2": lambda image: (image * np.uint16(257)).astype(">u2"),
    "i8": lambda image: image.astype(np.int64),
    "f4": lambda image: (image / 255).astype(np.float32),
    "f8": lambda image: image / 255,
}
WHITES = {"u1": 255, "u2": 65535, "i8": 255, "f4": 1, "f8": 1}
STRIDES = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "backwards": lambda image: np.flip(np.flip(image).copy()),
    "gaps": lambda image: image.repeat(2, axis=1)[:, ::2],
}


@pytest.mark.parametrize("method", METHODS)
@given(
    seed=st.integers(0, 999),
    shape=st.tuples(st.integers(1, 40), st.integers(1, 40)),
    channels=st.integers(1, 4),
    colors=st.sampled_from([1, 2, 3, 9, 500]),
    dtype=st.sampled_from(list(TYPES)),
    strides=st.sampled_from(list(STRIDES)),
    kept=st.sampled_from([None, 0, 0.02, 0.5, 0.95]),
    ignore=st.booleans(),
    k=st.sampled_from([None, 1, 2, 3, 7, 32]),
)
def test_labels_are_whole_and_follow_only_the_kept_colours(
    method, seed, shape, channels, colors, dtype, strides, kept, ignore, k
):
    rng = np.random.default_rng(seed)
    palette = rng.integers(0, 256, (colors, channels), np.uint8)
    image = palette[rng.integers(0, colors, shape)]
    bands = [0, 1, 2] if channels > 2 else [0, 0, 0]
    mask = None if kept is None else rng.random(shape) < kept
    keep = np.full(shape, True) if mask is None else mask.copy()
    options = {"method": method, "range": (0, WHITES[dtype[-2:]])}
    if channels % 2 == 0:
        keep &= image[..., -1] >= 128
    if ignore:
        keep &= (image[..., bands] != palette[0, bands]).any(axis=2)
        options |= {"ignore_color": palette[0, bands], "ignore_tolerance": 0}
    array = STRIDES[strides](TYPES[dtype](image[..., 0] if channels == 1 else image))
    array.flags.writeable = False

    result = segment(array, k, mask=None if mask is None else STRIDES[strides](mask), **options)

    np.testing.assert_array_equal(result.labels > 0, keep)
    assert set(result.labels[keep]) == set(range(1, result.k + 1))
    assert ((result.confidence >= 0) & (result.confidence <= 1)).all()
    np.testing.assert_allclose(result.fractions * keep.sum(), np.bincount(result.labels.ravel())[1:])
    assert all(value is None or not np.isnan(value) for value in result.validity.values())
    plain = np.where(keep[..., None], image[..., bands], rng.integers(0, 256, (*shape, 3), np.uint8))
    np.testing.assert_array_equal(
        segment(plain, k, mask=keep, method=method, range=(0, 255)).labels, result.labels
    )


def test_24_megapixels_of_noise_at_the_finest_threshold_take_under_12_bytes_each():
    image = np.random.default_rng(0).integers(0, 256, (4000, 6000, 3), np.uint8)
    segment(image[:64, :64], 4)
    tracemalloc.start()
    labels = segment(image, 4, threshold=16).labels
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (labels.shape, labels.min(), labels.max()) == ((4000, 6000), 1, 4)
    assert image.nbytes + peak < 12 * labels.size
