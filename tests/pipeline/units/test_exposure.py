import numpy as np
import pytest
from skimage.data import coffee

from ifsce import segment
from ifsce.pipeline.units.exposure import empty_frame


def frame(level, noise, spot=None, side=10):
    image = np.random.default_rng(0).normal(level, noise, (200, 200, 3))
    if spot is not None:
        image[:side, :side] = spot
    return image.round().clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize(
    ("image", "word"),
    [
        (frame(0, 0), "black"),
        (frame(5, 2, spot=255, side=1), "black"),
        (coffee() // 20, "black"),
        (coffee()[..., 1] // 20, "black"),
        (frame(254, 3), "burnt out"),
        (frame((90, 140, 30), 0.7), "blank"),
    ],
)
def test_a_frame_that_shows_nothing_is_named(image, word):
    assert word in empty_frame(segment(image, 2).histogram)


@pytest.mark.parametrize(
    "image",
    [frame(3, 1, spot=90), frame(255, 1, spot=60), frame(120, 1, spot=132), coffee() // 8, coffee()[..., 0]],
    ids=["one nucleus", "one seed", "low contrast", "dusk", "grey"],
)
def test_a_frame_that_shows_little_is_not(image):
    assert empty_frame(segment(image, 2).histogram) == ""
