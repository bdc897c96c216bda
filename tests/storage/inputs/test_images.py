import logging
import subprocess
import sys

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from ifsce.errors import ImageError
from ifsce.pipeline.pixels.picture import picture as converted
from ifsce.storage.inputs.formats import IMAGE_SUFFIXES
from ifsce.storage.inputs.images import bit_depth, decode, read_image
from tests import samples
from tests.samples import jpeg, measure, noise, patches, png, ramp, saved, tiff


def distance(image, expected):
    assert image.shape == expected.shape
    return np.abs(image.astype(float) - expected).max()


def as_rgb(grey):
    return np.dstack([grey] * 3)


@pytest.fixture(autouse=True)
def _silence(capfd, caplog):
    yield
    assert capfd.readouterr().err == ""
    assert caplog.get_records("call") == []


@pytest.mark.parametrize("name", samples.SAME_PICTURE)
def test_every_format_gives_the_same_picture(name, tmp_path):
    data = samples.SAME_PICTURE[name]()
    (tmp_path / name).write_bytes(data)
    image = read_image(tmp_path / name)
    assert distance(converted(image).rgb, patches()) <= 4
    assert image.flags.c_contiguous
    assert image.flags.writeable
    assert measure(data) == 32 * 48


@pytest.mark.parametrize("name", samples.READABLE)
def test_shapes(name):
    make, shape = samples.READABLE[name]
    assert decode(make()).shape[:2] == shape


@pytest.mark.parametrize("name", samples.REFUSED | samples.NOT_ONE_PICTURE)
def test_refusals_name_the_cause_and_the_file(name, tmp_path):
    make, cause = (samples.REFUSED | samples.NOT_ONE_PICTURE)[name]
    with pytest.raises(ImageError, match=cause) as bare:
        decode(make())
    (tmp_path / name).write_bytes(make())
    with pytest.raises(ImageError) as named:
        read_image(str(tmp_path / name))
    assert str(named.value) == f"{tmp_path / name}: {bare.value}"
    assert (tmp_path / name).suffix in IMAGE_SUFFIXES


def test_paths_that_are_not_files(tmp_path):
    (tmp_path / "link.png").symlink_to(tmp_path / "gone.png")
    for name, cause in [("gone.png", "no such file"), ("link.png", "link points to no file"), ("", "folder")]:
        with pytest.raises(ImageError, match=cause):
            read_image(tmp_path / name)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation(kind, orientation):
    picture = patches(16, 24)
    picture[:8, :8] = 250
    assert distance(decode(samples.oriented(picture, orientation, kind)), picture) <= 4


def test_orientation_across_tiles():
    picture = noise(300, 520)
    assert np.array_equal(decode(samples.oriented(picture, 6, "TIFF")), picture)


def test_broken_exif_and_profiles_are_passed_over():
    broken = samples.adobe_profile()[:140]
    assert np.array_equal(decode(saved(patches(), exif=b"II*\0\xff\xff\0\0", icc_profile=broken)), patches())
    grey = samples.GREYS[samples.stripes()]
    assert np.array_equal(decode(saved(grey, icc_profile=samples.adobe_profile())), as_rgb(grey))


def test_an_srgb_profile_changes_nothing():
    assert np.array_equal(decode(saved(noise(), icc_profile=imagecodecs.cms_profile("srgb"))), noise())


@pytest.mark.parametrize(
    "chunks",
    [
        {"gAMA": [1.0]},
        {"gAMA": [1 / 2.2], "cHRM": [0.3127, 0.3290, 0.64, 0.33, 0.30, 0.60, 0.15, 0.06]},
        {"sRGB": b"\0", "cHRM": samples.ADOBE_POINTS},
        {"cHRM": [0] * 8},
        {"cHRM": [0.3] * 8},
        {"cHRM": b"short"},
    ],
)
def test_png_chunks_that_name_no_other_primaries_change_nothing(chunks):
    assert np.array_equal(decode(samples.with_chunks(noise(), **chunks)), noise())


def test_png_gamma_counts_beside_other_primaries():
    linear = samples.with_chunks(as_rgb(np.uint8([[0, 55, 128]])), cHRM=samples.ADOBE_POINTS, gAMA=[1.0])
    assert distance(decode(linear), as_rgb([[0, 128, 188]])) <= 1


def test_a_grey_profile_is_applied():
    linear = imagecodecs.cms_profile("gray", whitepoint=(0.3127, 0.3290, 1), gamma=1.0)
    image = decode(saved(np.array([[0, 55, 128, 255]], np.uint8), icc_profile=linear))
    assert distance(image, as_rgb([[0, 128, 188, 255]])) <= 1


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_deep_samples_keep_their_values(bits):
    for data in png(ramp(bits)), tiff(ramp(bits)), saved(ramp(bits).astype(">u2"), "TIFF"):
        image = decode(data)
        assert image.dtype == np.dtype(np.uint16)
        assert np.array_equal(image, as_rgb(ramp(bits)))
    assert np.array_equal(
        decode(tiff(ramp(bits), photometric="miniswhite")), as_rgb(2**bits - 1 - ramp(bits))
    )


@pytest.mark.parametrize("bits", [12, 16])
def test_a_profile_keeps_the_range_of_deep_samples(bits):
    top = 2**bits - 1
    values = (samples.in_adobe_rgb(patches()) * top).round().astype(np.uint16)
    image = decode(tiff(values, iccprofile=samples.adobe_profile()))
    assert distance(image * (255 / top), patches()) <= 2


def test_hidden_colors_do_not_decide_the_depth():
    values = np.dstack([ramp(12), np.full((8, 256), 65535, np.uint16)])
    values[0] = (60_000, 0)
    image = decode(tiff(values, photometric="miniswhite", extrasamples=["unassalpha"]))
    assert np.array_equal(image[1:, :, 0], 4095 - ramp(12)[1:])


@pytest.mark.parametrize("bits", [10, 12])
def test_deep_avif_gives_fractions(bits):
    values = np.dstack([ramp(bits)] * 3 + [np.where(ramp(8) < 128, 0, 2**bits - 1).astype(np.uint16)])
    image = decode(bytes(imagecodecs.avif_encode(values, 100, bitspersample=bits, speed=10, numthreads=1)))
    assert distance(image[..., :3] * (2**bits - 1), values[..., :3]) <= 2.01
    assert np.array_equal(image[..., 3], ramp(8) >= 128)


def test_12_bit_jpeg():
    data = bytes(imagecodecs.jpeg8_encode(ramp(12), 100, bitspersample=12))
    assert distance(decode(data) * 4095, as_rgb(ramp(12))) <= 4


@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.uint32, np.float32, np.float64])
def test_whole_numbers_of_any_type_keep_their_values(dtype):
    assert np.array_equal(decode(tiff(ramp(12).astype(dtype))), as_rgb(ramp(12)))


def test_a_dark_picture_stays_dark_where_its_file_states_the_scale():
    dark = np.full((8, 8), 205, np.uint16)  # a twentieth of 12 bits
    for data in (
        tiff((dark / 4095).astype(np.float32)),
        bytes(imagecodecs.jpeg8_encode(dark, 100, bitspersample=12)),
        b"P5 8 8 4095\n" + dark.astype(">u2").tobytes(),
    ):
        assert (converted(decode(data)).rgb == 13).all()
        assert bit_depth(data) == 0


@pytest.mark.parametrize("bits", [6, 8, 10, 12, 14, 16])
def test_the_depth_of_a_file_is_the_one_that_segmentation_uses(bits):
    values = np.dstack([ramp(bits) // 4 * 3, np.full((8, 256), 65535, np.uint16)])
    values[0] = (65535, 0)
    for data in png(values), tiff(values[1:, :, 0]):
        assert bit_depth(data) == bits
        assert np.array_equal(converted(decode(data)).rgb, converted(decode(data), bit_depth=bits).rgb)
    assert bit_depth(png(patches())) == 0


def test_16_bit_lab():
    # sRGB's red, mid-grey and white under D50.
    lab = np.array([[[54.29, 80.80, 69.89], [53.59, 0, 0], [100, 0, 0]]]) * (655.35, 256, 256)
    image = decode(tiff(lab.round().astype(np.int32).astype(np.uint16), photometric="cielab"))
    assert distance(image * 255, np.array([[[255, 0, 0], [128] * 3, [255] * 3]])) <= 1


def test_one_bit_pictures():
    white = samples.stripes() > 0
    for data in (
        saved(white),
        saved(white, "BMP"),
        saved(white, "PPM"),
        tiff(~white, photometric="miniswhite"),
    ):
        assert np.array_equal(decode(data), as_rgb(white * 255))


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "WEBP"])
def test_alpha_is_kept(kind):
    picture = samples.half_transparent()
    assert np.array_equal(decode(saved(picture, kind, lossless=True, exact=True)), picture)


def test_a_transparent_index_and_a_tiff_mask_become_alpha():
    shown = samples.stripes() != 1
    masked = samples.tiff_pages((patches(), {}), (shown, {"subfiletype": 4, "photometric": "mask"}))
    for data in (
        saved(samples.paletted(), "GIF", transparency=1),
        saved(samples.paletted(), transparency=1),
        masked,
    ):
        assert np.array_equal(decode(data), np.dstack([patches(), shown * 255]))


def test_premultiplied_alpha_is_undone():
    picture = np.dstack([patches(), np.full((32, 48), 128, np.uint8)])
    stored = (picture * [128 / 255, 128 / 255, 128 / 255, 1]).round().astype(np.uint8)
    assert distance(decode(tiff(stored, photometric="rgb", extrasamples=["assocalpha"])), picture) <= 1


def test_a_spare_band_beside_rgb_is_not_alpha():
    values = noise(channels=4)
    assert np.array_equal(decode(tiff(values, photometric="rgb", extrasamples=[0])), values[..., :3])


def test_a_tiff_cut_between_its_pages_is_not_one_page():
    data = samples.tiff_pages((patches(), {}), (patches(), {}))
    with pytest.raises(ImageError, match="cut short"):
        decode(data[: len(tiff(patches()))])


@pytest.mark.parametrize(
    "options", [{}, {"progressive": True}, {"restart_marker_rows": 1}, {"restart_marker_blocks": 1}]
)
def test_a_jpeg_with_a_gap_is_refused(options):
    data = jpeg(noise(), **options)
    with pytest.raises(ImageError, match="damaged"):
        decode(data[:3000] + data[6000:])


@pytest.mark.parametrize(
    "options", [{}, {"progressive": True}, {"restart_marker_blocks": 3}, {"subsampling": 2}]
)
def test_a_jpeg_that_really_ends_in_grey_is_read(options):
    picture = patches()
    picture[16:] = 128
    assert decode(jpeg(picture, **options))[-1, -1].tolist() == [128, 128, 128]


def test_an_end_marker_does_not_mend_a_cut_jpeg():
    # With 65 rows, the last pixel takes chroma from the row of blocks above it.
    data = jpeg(noise(65, 64), subsampling=2)
    stuffed = data.index(b"\xff\0", 2000) + 1
    for length in stuffed, *range(1000, len(data) - 200, 97):
        with pytest.raises(ImageError, match="damaged"):
            decode(data[:length] + b"\xff\xd9")


def test_a_jpeg_with_a_blank_sector_is_refused():
    data = jpeg(noise(128, 128))
    with pytest.raises(ImageError, match="damaged"):
        decode(data[:4096] + bytes(8192) + data[12288:])


def test_zeros_in_a_sound_jpeg_are_not_damage():
    flat = np.full((800, 800), 255, np.uint8)
    flat[-16:, -64:-16] = noise(16, 48)[..., 0]
    data = jpeg(flat, optimize=True)
    assert bytes(512) in data
    assert distance(decode(data), as_rgb(flat)) <= 4
    assert np.array_equal(decode(jpeg(noise())[:-2] + bytes(2000) + b"\xff\xd9"), decode(jpeg(noise())))


def test_the_quirks_of_cameras_are_not_damage():
    data = jpeg(noise())
    scan, tables = data.index(b"\xff\xda"), data.index(b"\xff\xdb")
    for odd in (
        data[:-2] + bytes(range(1, 13)) + data[-2:],  # stray bytes before the end
        data[:tables] + bytes(range(1, 99)) + data[tables:],  # and in the header
        data[: scan + 12] + b"\0" + data[scan + 13 :],  # a scan that claims no coefficients
        data.replace(b"JFIF\0\1", b"JFIF\0\7"),
    ):
        assert np.array_equal(decode(odd), decode(data))
        with pytest.raises(ImageError, match="cut short"):
            decode(odd[:-2000])


@pytest.mark.parametrize("options", [{"subsampling": (4, 1)}, {"subsampling": (1, 2)}, {"lossless": True}])
def test_rare_kinds_of_jpeg(options):
    picture = patches(32, 96)
    assert (
        np.median(np.abs(decode(bytes(imagecodecs.jpeg8_encode(picture, 98, **options))) - 1.0 * picture))
        <= 1
    )


def test_a_faulty_exif_tag_in_an_avif_is_passed_over():
    exif = Image.Exif()
    exif[270] = "a" * 31
    entry = b"\x01\x0e\0\x02\0\0\0\x20"
    data = saved(patches(), "AVIF", exif=exif)
    assert entry in data
    assert decode(data.replace(entry, entry[:6] + b"\x10\0")).shape == (32, 48, 3)


def test_a_thumbnail_does_not_end_a_cut_jpeg():
    data = jpeg(noise(), exif=b"Exif\0\0II*\0\x08\0\0\0\0\0\0\0\0\0" + jpeg(patches(8, 8)))
    assert decode(data).shape == (64, 64, 3)
    with pytest.raises(ImageError, match="cut short"):
        decode(data[:-100])


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "GIF", "BMP", "PPM"])
def test_only_our_pixel_limit_counts(kind, monkeypatch):
    data = saved(patches(), kind, disposal=2)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    assert decode(data, max_pixels=1536).shape == (32, 48, 3)
    assert Image.MAX_IMAGE_PIXELS == 10
    for read in measure, decode:
        with pytest.raises(ImageError, match=r"1,536 pixels \(48 x 32\).*max_pixels"):
            read(data, max_pixels=1535)


def test_the_default_limit_admits_250_megapixels():
    assert measure(samples.claiming_size(12_500, 20_000)) == 250_000_000


def test_the_libraries_still_log_for_the_user():
    decode(tiff(patches()))
    assert logging.getLogger("tifffile").filter(logging.makeLogRecord({}))


def test_importing_loads_no_decoder():
    code = "import sys, ifsce; ifsce.read_image; print({'PIL', 'imagecodecs', 'simplejpeg'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
