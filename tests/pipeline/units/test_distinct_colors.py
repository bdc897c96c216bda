import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ifsce.pipeline.pixels.picture import picture
from ifsce.pipeline.units.distinct_colors import distinct


@given(st.integers(0, 999), st.sampled_from([1, 2, 40, 256]), st.sampled_from([0, 0.5, 1]), st.booleans())
def test_colours_counts_and_painting_agree_with_numpy(seed, spread, kept, inverted):
    rng = np.random.default_rng(seed)
    image = rng.integers(0, spread, (23, 31, 3), np.uint8)
    image[..., :2] //= 16
    image = 255 - image if inverted else image
    keep = np.asfortranarray(rng.random((23, 31)) < kept)
    colors, numbers, counts = np.unique(image[keep], axis=0, return_inverse=True, return_counts=True)

    found = distinct(picture(image, keep))
    np.testing.assert_array_equal(found.colors, colors)
    np.testing.assert_array_equal(found.counts, counts)
    values = rng.integers(1, 256, len(colors), np.uint8)
    painted = found.paint(picture(image, keep), values)
    np.testing.assert_array_equal(painted[keep], values[numbers])
    assert not painted[~keep].any()
