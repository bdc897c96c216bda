import numpy as np
import pytest

from ifsce import ImageError
from ifsce.pipeline.pixels.picture import picture

RGB = np.random.default_rng(0).integers(0, 256, (9, 7, 3), np.uint8)


@pytest.mark.parametrize(
    "image",
    [
        RGB / 255,
        (RGB / 255).astype(np.float16),
        (RGB / 255).astype(">f4"),
        RGB.astype(np.int64),
        RGB.astype(np.uint16),
        RGB * np.uint16(257),
        (RGB * np.uint16(257)).astype(">u2"),
        np.rint(RGB / 255 * 4095).astype(np.uint16),
        np.asfortranarray(RGB),
        RGB[::-1].copy()[::-1],
        np.dstack([RGB, np.full(RGB.shape[:2], 128, np.uint8)]),
        RGB.tolist(),
    ],
)
def test_every_form_of_a_picture_gives_the_same_pixels(image):
    converted = picture(image)
    np.testing.assert_array_equal(converted.rgb, RGB, strict=True)
    assert converted.rgb.flags.c_contiguous
    assert converted.keep.all()


def test_contiguous_rgb_is_not_copied():
    assert np.shares_memory(picture(RGB).rgb, RGB)


def test_grey_and_bool_fill_all_three_channels():
    grey = RGB[..., :1]
    for image in grey, grey[..., 0], np.dstack([grey, np.full_like(grey, 255)]):
        np.testing.assert_array_equal(picture(image).rgb, grey.repeat(3, axis=2))
    assert picture([[True, False]]).rgb.tolist() == [[[255] * 3, [0] * 3]]


@pytest.mark.parametrize("shape", [(2, 70_000), (700, 100)])
def test_tiles_cover_a_large_image(shape):
    grey = np.random.default_rng(0).integers(0, 256, shape)
    converted = picture(grey, ignore_color=(7, 7, 7))
    np.testing.assert_array_equal(converted.rgb[..., 2], grey)
    np.testing.assert_array_equal(converted.keep, grey != 7)


@pytest.mark.parametrize(
    ("alpha", "dtype"), [((127, 128), "u1"), ((32767, 32768), ">u2"), ((0.49, 0.5), "f4"), ((0, 1), bool)]
)
def test_alpha_under_half_is_left_out(alpha, dtype):
    assert picture(np.array([[[0, alpha[0]], [0, alpha[1]]]], dtype)).keep.tolist() == [[False, True]]


@pytest.mark.parametrize("dtype", ["<u2", ">u2"])
@pytest.mark.parametrize("top", [255, 1023, 4095, 16383])
def test_alpha_may_have_as_few_bits_as_the_colours(top, dtype):
    image = np.array([[[65535, 0], [top, top // 2], [top, top // 2 + 1], [9, top]]], dtype)
    assert picture(image).keep.tolist() == [[False, False, True, True]]
    assert image[0, 3, 1] == top


def test_hidden_values_set_no_scale_and_raise_nothing():
    assert picture(np.array([[1023, 65535]], np.uint16), [[1, 0]]).rgb[0, 0, 0] == 255
    assert picture(np.array([[1.0, np.nan, 7.0]]), [[9, 0, 0]]).rgb[0, 0, 0] == 255


def test_a_given_bit_depth_fixes_the_scale_and_clips():
    assert picture(np.array([[1023, 5000]], np.uint16), bit_depth=12).rgb[0, :, 0].tolist() == [64, 255]


def test_an_ignored_colour_includes_its_tolerance_and_spares_the_callers_mask():
    image, mask = np.array([[[255, 255, 255], [252, 251, 255], [252, 251, 254]]]), np.ones((1, 3), bool)
    assert picture(image, mask, ignore_color=(255,) * 3, ignore_tolerance=5).keep.tolist() == [[0, 0, 1]]
    assert mask.all()


@pytest.mark.parametrize(
    ("image", "mask", "words"),
    [
        (np.zeros((2, 2, 513)), None, "513 channels"),
        (np.zeros((0, 2)), None, "no pixels"),
        (np.zeros(4), None, "rows, columns"),
        ([[1, 2], [3]], None, "rectangular"),
        ("leaf.jpg", None, "not str; read a file with ifsce.read_image"),
        (RGB, np.ones((7, 9)), "mask has shape"),
        (RGB, np.full((9, 7), np.nan), "mask holds NaN"),
        (np.broadcast_to(np.uint8(0), (2**16, 2**15)), None, "limit"),
    ],
)
def test_bad_arrays_are_refused(image, mask, words):
    with pytest.raises(ImageError, match=words):
        picture(image, mask)
