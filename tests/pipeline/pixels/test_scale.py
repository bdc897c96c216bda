import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ifsce import ImageError, UsageError, segment
from ifsce.pipeline.methods._shared import picture_stage
from ifsce.pipeline.pixels.crop import inside_crop
from ifsce.pipeline.pixels.picture import picture
from ifsce.pipeline.pixels.sampling import sample_values
from ifsce.pipeline.pixels.scale import EIGHT_BITS, Scale, find_scale
from ifsce.settings import Settings

ROWS, COLUMNS = np.indices((90, 120))
DISCS = np.hypot(ROWS % 30 - 15, COLUMNS % 30 - 15) < 6


def frame(ground=300, objects=1500, noise=20, seed=0, where=DISCS):
    return np.random.default_rng(seed).normal(np.where(where, objects, ground), noise)


def bands(count, signal=1):
    """The discs are in one band, and each of the others has noise of a far wider range."""
    values = np.random.default_rng(1).normal(2000, 400, (*DISCS.shape, count))
    values[..., signal] = frame(100, 160, 6)
    return values.clip(0, 4095).astype(np.uint16)


def agreement(labels, truth=DISCS):
    return max(np.mean((labels == label) == truth) for label in (1, 2))


@given(
    seed=st.integers(0, 99),
    dtype=st.sampled_from(["u1", "u2", ">u2", "i2", "i4", "f4", "f8"]),
    gain=st.floats(0, 1),
    offset=st.floats(0, 1),
    k=st.sampled_from([None, 2, 3]),
    ramp=st.sampled_from([0, 20]),
    channels=st.sampled_from([1, 3]),
)
def test_a_grey_images_labels_survive_any_gain_and_offset(seed, dtype, gain, offset, k, ramp, channels):
    grey = np.rint(frame(12, 24 + seed % 20, 2, seed) + ramp * COLUMNS / 120).clip(0, 80)
    if dtype == "f8":
        changed = (grey + 1e4 * (offset - 0.5)) * 10 ** (12 * gain - 6)
    else:
        low, high = (-(2**20), 2**20) if dtype == "f4" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        changed = grey * max(1, int(gain * (high - low) / 80))
        changed += low + int(offset * (high - low - changed.max()))
    changed = np.dstack([changed] * channels).astype(dtype)
    np.testing.assert_array_equal(segment(changed, k).labels, segment(grey.astype(np.uint8), k).labels)


@pytest.mark.parametrize("method", ["ifsce", "ifsce-paper", "kmeans"])
@pytest.mark.parametrize("colors", [1, 3])
@pytest.mark.parametrize("fault", ["hot pixels", "hot column", "offset", "signed", "tiny", "nan"])
def test_a_cameras_faults_cost_no_levels(fault, colors, method):
    image = np.dstack([frame(seed=seed) for seed in range(colors)])
    if fault.startswith("hot"):
        image[np.s_[::29, ::31] if fault == "hot pixels" else np.s_[:40, 0]] = 65535
    elif fault == "nan":
        image[0, :9], image[1, 0] = np.nan, -np.inf
    image = {"offset": image + 32768, "signed": image - 900, "tiny": image * 1e-9}.get(fault, image)
    image = image.astype({"signed": "i2", "tiny": "f4", "nan": "f4"}.get(fault, "u2"))
    assert np.ptp(picture(image).rgb[2:, 1:][image[2:, 1:, 0] < 65535]) > 80
    labels = segment(image, 2, method=method).labels
    assert agreement(labels) > 0.995
    assert np.count_nonzero(labels == 0) == 10 * (fault == "nan")


def test_a_few_bright_objects_on_a_dark_field_are_not_clipped():
    image = np.random.default_rng(0).normal(100, 5, (1000, 1500))
    image[700:703, 900:903], image[20:23, 30:33], image[5, 5] = 500, 300, 60000
    levels = picture(image.astype(np.uint16), stretch=True).rgb[..., 0]
    assert levels[700, 900] == 255
    assert 110 < levels[20, 30] < 150
    assert np.median(levels) < 20


def test_a_burnt_out_speck_leaves_the_rest_its_levels():
    image = frame()
    image[:4, :4] = 65535
    assert agreement(segment(image.astype(np.uint16), 2).labels) > 0.995


def test_eight_bit_grey_is_stretched_only_for_the_default_and_shown_as_it_is():
    grey = frame(110, 122, 2).astype(np.uint8)
    ours, papers = (picture_stage(Settings(method=name)) for name in ("ifsce", "ifsce-paper"))
    assert papers.options == {"bit_depth": None}
    assert np.ptp(picture(grey, **ours.options).rgb) == 255
    np.testing.assert_array_equal(picture(grey, **ours.options).shown[..., 0], grey)
    np.testing.assert_array_equal(picture(grey, **papers.options).rgb[..., 0], grey)
    np.testing.assert_array_equal(picture(grey, stretch=True, scale=EIGHT_BITS).rgb[..., 0], grey)


def test_a_given_range_is_black_to_white_and_spares_eight_bits():
    options = picture_stage(Settings(range="-100, 410")).options
    assert picture(np.array([[-200, -100, 100, 410, 999]]), **options).rgb[0, :, 0].tolist() == [
        0,
        0,
        100,
        255,
        255,
    ]
    photo = np.array([[[1, 2, 200]]], np.uint8)
    assert picture(photo, **options).rgb is photo


@pytest.mark.parametrize("count", [2, 4, 5, 40])
def test_a_signal_in_one_band_survives_noisy_ones(count):
    assert agreement(segment(bands(count), 2, alpha=False).labels) > 0.995


def test_signals_in_different_bands_stay_apart():
    values, stripe = bands(6), ROWS % 30 < 5
    values[..., 4] = frame(3000, 3300, 30, 2, stripe)
    labels = segment(values, 3).labels
    kinds = [labels[part] for part in (DISCS, stripe, ~DISCS & ~stripe)]
    assert all(np.mean(each == np.median(each)) > 0.99 for each in kinds)
    assert len({np.median(each) for each in kinds}) == 3


@pytest.mark.parametrize("top", [3000, 4095])
def test_four_twelve_bit_channels_are_not_taken_for_rgba(top):
    with pytest.raises(ImageError, match="alpha=False"):
        segment(
            bands(4).clip(0, top) if top < 4095 else np.where(DISCS[..., None], 4095, bands(4)).astype("u2")
        )


def test_channels_are_chosen_from_one_and_may_take_the_place_of_alpha():
    values = bands(4, signal=3)
    np.testing.assert_array_equal(segment(values, 2, channels=4).labels, segment(values[..., 3], 2).labels)
    assert agreement(segment(values, 2, channels="1,2,4").labels) > 0.995
    with pytest.raises(ImageError, match="no channel 5"):
        segment(values, channels=[5], alpha=False)
    with pytest.raises(UsageError, match="no names"):
        segment(values, channels="DAPI", alpha=False)
    with pytest.raises(ImageError, match="come first"):
        segment(np.moveaxis(values, 2, 0))


@pytest.mark.parametrize("values", [frame()[..., None].astype("f4"), bands(3), bands(7)])
def test_under_one_scale_any_window_gives_the_same_pixels(values):
    halves = [sample_values(half) for half in (values[:45], values[45:])]
    scale = find_scale(halves, Settings())
    assert Scale.of(json.loads(json.dumps(scale.content()))) == scale
    whole, window = (picture(part, scale=scale) for part in (values, values[7:20, 31:]))
    for name in "rgb", "shown", "channels":
        np.testing.assert_array_equal(getattr(whole, name)[7:20, 31:], getattr(window, name))


def test_a_shared_scale_holds_the_dim_and_the_bright_and_refuses_other_bands():
    dim, bright = (frame(300, top)[..., None].astype(np.uint16) for top in (600, 2400))
    scale = find_scale(map(sample_values, [dim, bright, np.zeros((9, 9, 3), np.uint8)]), Settings())
    assert [np.median(picture(each, scale=scale).rgb[DISCS]) // 64 for each in (dim, bright)] == [0, 3]
    with pytest.raises(ImageError, match="5 channels of uint16"):
        picture(bands(5), scale=scale)


@pytest.mark.parametrize(
    "content", [{}, {"dtype": "u2", "ranges": [[5, 5]]}, {"dtype": "u2", "ranges": [[0, 1]] * 2}]
)
def test_a_damaged_scale_is_refused(content):
    with pytest.raises(ValueError, match="a scale"):
        Scale.of(content)


def test_a_crop_leaves_out_a_data_bar_and_keeps_the_size():
    image = frame().astype(np.uint16)
    image[80:] = 60000
    labels = segment(image, 2, crop="1,2,10,0").labels
    inside = np.zeros(DISCS.shape, bool)
    inside[1:80, 2:] = True
    np.testing.assert_array_equal(labels, inside * (1 + DISCS))
    np.testing.assert_array_equal(inside_crop((1, 2, 10, 0), (90, 120), (75, 1, 9, 4)), inside[75:84, 1:5])
    with pytest.raises(ImageError, match="leaves nothing"):
        segment(image, crop=(0, 0, 90, 120))


@pytest.mark.parametrize(
    "options",
    [
        {"range": "5,5"},
        {"range": "1"},
        {"crop": "1,2,3"},
        {"crop": "-1,0,0,0"},
        {"channels": "0"},
        {"channels": "1,1"},
    ],
)
def test_bad_settings_are_refused(options):
    with pytest.raises(UsageError, match=f"{next(iter(options))} must be"):
        Settings(**options)
