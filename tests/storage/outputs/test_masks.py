import io

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from ifsce.storage.outputs.masks import encode_mask, is_untouched


@pytest.mark.parametrize("k", [0, 1, 2, 3, 4, 15, 16, 255, 256, 1000])
def test_a_mask_reads_back(k):
    rng = np.random.default_rng(k)
    labels, colors = rng.integers(0, k + 1, (37, 53)), rng.integers(0, 256, (k, 3), np.uint8)
    data = encode_mask(labels, colors)
    image = Image.open(io.BytesIO(data))
    assert image.mode == ("P" if k <= 255 else "I;16")
    np.testing.assert_array_equal(image, labels)
    if k <= 255:
        shown = imagecodecs.png_decode(data)
        np.testing.assert_array_equal(shown[labels > 0, :3], colors[labels[labels > 0] - 1])
        np.testing.assert_array_equal(shown[..., 3] > 0, labels > 0)


def test_an_edit_shows():
    data = encode_mask(np.ones((5, 5), np.uint8), np.zeros((1, 3), np.uint8))
    image, edited = Image.open(io.BytesIO(data)), io.BytesIO()
    image.putpixel((0, 0), 0)
    image.save(edited, "PNG")
    assert is_untouched(data)
    assert not any(map(is_untouched, (edited.getvalue(), data[:-1], b"")))
