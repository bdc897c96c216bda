"""The kernels that apply a palette, against plain NumPy."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ifsce.pipeline.collection.codes import STEPS, from_codes
from ifsce.pipeline.collection.lighting import corrected

SEEDS = st.integers(0, 2**32 - 1)


@given(SEEDS, st.integers(1, 3000))
def test_a_light_is_taken_out_as_its_formula_says(seed, pixels):
    rng = np.random.default_rng(seed)
    rgb, light = rng.integers(0, 256, (pixels, 3), np.uint8), rng.uniform(-60, 60, 6)
    exact = 128 + (rgb - 128.0 - light[:3]) / (1 + light[3:] / 128)
    assert np.abs(corrected(rgb, light) - exact.clip(0, 255)).max() <= 0.501


@given(SEEDS, st.integers(1, 12), st.integers(1, 900), st.floats(0, 1))
def test_units_say_what_the_codes_of_their_pixels_do(seed, k, pixels, kept):
    rng = np.random.default_rng(seed)
    label, rival, step = rng.integers(0, [[k], [k], [len(STEPS)]], (3, pixels))
    rival = np.where(step % (len(STEPS) - 1) == 0, label, rival)
    keep = rng.random(pixels) < kept
    found = from_codes((1 + (label * k + rival) * len(STEPS) + step).astype(np.uint16), keep[None], k)

    units = found.index[0, keep].astype(int) - 1
    assert not found.index[0, ~keep].any()
    assert found.counts.tolist() == np.bincount(units).tolist()
    assert (found.labels[units] == label[keep]).all()
    assert np.allclose(found.memberships[units, label[keep]], STEPS[step[keep]], atol=1e-3)
    assert np.isclose(found.unexplained[0] * keep.sum(), (step[keep] == 0).sum())
