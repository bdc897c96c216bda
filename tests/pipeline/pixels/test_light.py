import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import map_coordinates

from ifsce import segment
from ifsce.pipeline.methods._shared import picture_stage
from ifsce.pipeline.pixels.light import _among_knots, _any_pairs, _relight, falloff, has_falloff
from ifsce.pipeline.pixels.light_field import terms
from ifsce.pipeline.pixels.picture import picture
from ifsce.settings import Settings

Y, X = np.meshgrid(np.linspace(-1, 1, 150), np.linspace(-1, 1, 210), indexing="ij")
LIGHTS = {
    "ramp": 1 - 0.2 * (X + 1),
    "slant": 1 - 0.1 * (X - Y + 2),
    "vignette": 1 - 0.2 * (X**2 + Y**2),
    "lens off centre": np.cos(np.arctan(0.4 * np.hypot(X - 0.3, Y))) ** 4,
}
SPECKS = np.hypot(np.sin(8 * X), np.sin(6 * Y + 1)) < 0.35
COLORS = np.array([[210, 205, 190], [150, 148, 140]])


def lit(objects, light, seed=0):
    noise = np.random.default_rng(seed).normal(0, 3, (*X.shape, 3))
    return np.rint(COLORS[objects.astype(int)] * np.atleast_3d(light) + noise).astype(np.uint8)


@pytest.mark.parametrize("light", LIGHTS)
@pytest.mark.parametrize("objects", [SPECKS, X + 0.3 * np.sin(5 * Y) > 0], ids=["specks", "halves"])
@pytest.mark.parametrize("grey", [False, True])
def test_objects_keep_their_area_in_uneven_light(light, objects, grey):
    image = lit(objects, LIGHTS[light])
    labels = segment(image[..., 1].astype(np.uint16) * 9 + 500 if grey else image, 2).labels
    assert max(np.mean((labels == label) == objects) for label in (1, 2)) > 0.99


def test_only_the_default_follows_the_light_unasked():
    image = lit(SPECKS, LIGHTS["ramp"])

    def error(**options):
        return np.mean((segment(image, 2, **options).labels == 1) != SPECKS)

    assert error(method="kmeans") > 0.2 > 0.01 > error(method="kmeans", light="follow")
    assert "light" not in picture_stage(Settings(light="fixed")).options


@given(angle=st.floats(0, 6.3), place=st.floats(-0.8, 0.8), is_disc=st.booleans())
def test_a_step_between_surfaces_is_never_light(angle, place, is_disc):
    across = np.hypot(X, Y) - 0.9 if is_disc else X * np.cos(angle) + Y * np.sin(angle)
    image = lit(across > place, np.ones(X.shape))
    assert picture(image, light="auto").rgb is image


def test_what_is_shown_keeps_its_light_and_hidden_pixels_have_no_say():
    image, keep = lit(SPECKS, LIGHTS["vignette"]), X < 0.5
    one = picture(image, keep, light="auto")
    other = picture(image * keep[..., None], keep, light="auto")
    assert has_falloff(image, keep)
    assert not has_falloff(one.rgb, keep)
    np.testing.assert_array_equal(one.shown, image)
    np.testing.assert_array_equal(one.rgb[keep], other.rgb[keep])


def test_each_band_has_its_own_light():
    bands = np.dstack([lit(SPECKS, LIGHTS[name])[..., 0] for name in ("ramp", "vignette")])
    even = picture(bands, alpha=False, light="auto").channels
    assert (even[~SPECKS].std(axis=0) < picture(bands, alpha=False).channels[~SPECKS].std(axis=0) / 3).all()


@given(
    turns=st.integers(0, 3),
    flips=st.booleans(),
    cut=st.integers(1, 9),
    grey=st.booleans(),
    masked=st.booleans(),
)
def test_turning_or_flipping_an_image_changes_no_level(turns, flips, cut, grey, masked):
    def turned(array):
        return np.rot90(array[::-1] if flips else array, turns)

    image = lit(SPECKS, LIGHTS["lens off centre"])[cut:, cut // 2 :]
    image = image[..., :1] * np.float32(0.37) if grey else image
    keep = (X + Y < 1.2 if masked else X < 9)[cut:, cut // 2 :]
    ours, theirs = (
        picture(*pair, stretch=True, light="auto") for pair in [(image, keep), map(turned, (image, keep))]
    )
    assert ours.rgb is not ours.shown
    np.testing.assert_array_equal(turned(ours.rgb), theirs.rgb)


@pytest.mark.parametrize("channels", [1, 3])
def test_gains_are_interpolated_exactly(channels):
    rng = np.random.default_rng(0)
    levels, gains = rng.integers(0, 256, (70, 90, channels), np.uint8), rng.integers(0, 2**15, (33, 33))
    rows, columns, even = _among_knots(70), _among_knots(90), np.empty_like(levels)
    _relight(levels.reshape(70, -1), even.reshape(70, -1), gains, rows, columns, 24)
    field = map_coordinates(gains * 1.0, np.meshgrid(rows / 256, columns / 256, indexing="ij"), order=1)
    expected = np.floor((levels + 24.0) * np.floor(field)[..., None] / 2**14 + 0.5) - 24
    np.testing.assert_array_equal(even, expected.clip(0, 255))


def test_the_evidence_is_that_of_the_patches():
    # Patches tile an image of this size, and this light leaves it unturned.
    image = lit(SPECKS, 0.8 + 0.2 * Y + 0.05 * X)[:128:2, :192:3].copy()
    found = falloff(image, np.ones((64, 64), bool))
    assert found.turn == (1, 1, False)
    logs = np.log(image.reshape(16, 4, 16, 4, 3).mean(axis=(1, 3)) + found.pedestal).mean(axis=2).ravel()
    field, usual = terms(16) @ found.weights, np.exp(logs.mean())
    before, after = (
        np.sort(abs(np.diff(each[_any_pairs()]).ravel()))[192] + 0.5 / usual for each in (logs, logs - field)
    )
    assert found.limits == pytest.approx((field.min(), field.max()))
    assert (found.levels, found.gain) == pytest.approx((usual * np.ptp(field), before / after))
