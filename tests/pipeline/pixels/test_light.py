import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ifsce import segment
from ifsce.pipeline.methods._shared import picture_stage
from ifsce.pipeline.pixels.light import has_falloff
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
