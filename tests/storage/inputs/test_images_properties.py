import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ifsce.errors import ImageError
from ifsce.storage.inputs.images import decode
from tests import samples
from tests.samples import measure

sides = st.integers(1, 40)


@given(
    sides, sides, st.integers(1, 4), st.sampled_from([np.uint8, np.uint16]), st.integers(1, 8), st.booleans()
)
def test_lossless_files_give_back_their_pixels(rows, columns, channels, dtype, orientation, planar):
    picture = samples.noise(rows, columns, channels, dtype)
    if channels % 2 == 0:
        picture[0, 0, -1] = 0
    expected = picture[..., {1: [0, 0, 0], 2: [0, 0, 0, 1]}.get(channels, slice(None))]
    stored = samples.STORED[orientation](picture)
    options = {
        "photometric": "rgb" if channels > 2 else "minisblack",
        "extratags": [(274, "H", 1, orientation)],
    }
    if channels % 2 == 0:
        options["extrasamples"] = ["unassalpha"]
    if channels == 1:
        stored = stored[..., 0]
    elif planar:
        stored, options["planarconfig"] = np.moveaxis(stored, 2, 0), "separate"
    else:
        options["planarconfig"] = "contig"

    for data in samples.png(picture), samples.tiff(stored, **options):
        image = decode(data)
        assert np.array_equal(image, expected)
        assert (image.dtype, image.flags.c_contiguous, image.flags.writeable) == (dtype, True, True)
        assert measure(data) == rows * columns


@given(sides, sides, st.integers(0, 2), st.integers(0, 5), st.booleans(), st.booleans())
def test_no_sound_jpeg_is_refused(rows, columns, subsampling, restarts, progressive, grey):
    picture = samples.noise(rows, columns)
    picture[rows // 2 :] = 128
    data = samples.jpeg(
        picture[..., 0] if grey else picture,
        subsampling=subsampling,
        restart_marker_blocks=restarts,
        progressive=progressive,
    )
    assert decode(data).shape == (rows, columns, 3)


@pytest.mark.parametrize("name", samples.SAME_PICTURE)
def test_a_cut_file_fails_or_is_whole(name, capfd, caplog):
    data = samples.SAME_PICTURE[name]()
    whole, refused = decode(data), 0
    for length in np.linspace(0, len(data) - 1, 25, dtype=int):
        try:
            assert np.array_equal(decode(data[:length]), whole), length
        except ImageError:
            refused += 1
    assert refused
    assert (capfd.readouterr().err, caplog.records) == ("", [])


@pytest.mark.parametrize("name", samples.SAME_PICTURE)
def test_a_damaged_file_gives_pixels_or_an_image_error(name, capfd, caplog):
    data = np.frombuffer(samples.SAME_PICTURE[name](), np.uint8)
    random = np.random.default_rng(0)
    for _ in range(25):
        damaged = data.copy()
        damaged[random.integers(0, min(len(data), 700), 2)] = random.integers(0, 256, 2)
        try:
            image = decode(damaged.tobytes(), max_pixels=100_000)
        except ImageError:
            continue
        assert image.shape[2] in (3, 4)
        assert image.dtype in (np.uint8, np.uint16, np.float32, np.float64)
    assert (capfd.readouterr().err, caplog.records) == ("", [])
