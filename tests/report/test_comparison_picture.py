"""The picture of `ifsce compare`."""

import io

import numpy as np
import pytest
from PIL import Image

from ifsce.report import comparison_picture


@pytest.mark.parametrize("grey", [0, 100, 255])
def test_neighbours_of_one_colour_are_parted_and_others_keep_theirs(grey):
    labels = np.arange(300)[None].repeat(30, 0) // 100
    rgb = np.uint8([[grey] * 3, [grey] * 3, [0, 200, 0]])[labels]
    shown = np.array(comparison_picture.segments(rgb, np.ones(labels.shape, bool), labels).image, int)
    changed = np.abs(shown - rgb).min(axis=2)
    assert np.flatnonzero(changed.any(axis=0)).tolist() == [100]
    assert changed[:, 100].min() >= 45


def test_a_white_image_has_a_frame():
    white = comparison_picture.photograph(np.full((100, 300, 3), 255, np.uint8), np.ones((100, 300), bool))
    ink = (
        np.array(Image.open(io.BytesIO(comparison_picture.draw({"a": {"image": white}}))).convert("L")) < 255
    )
    assert [(ink.sum(axis) > 100).sum() for axis in (0, 1)] == [2, 2]
