"""16-bit files whose alpha uses fewer bits, and those whose alpha is only faint."""

import numpy as np
import pytest

import ifsce
from ifsce.pipeline.pixels.picture import picture
from ifsce.storage.inputs.images import bit_depth, decode
from tests.samples import patches, png, stripes, tiff
from tests.scenes import masks

SHOWN = np.tril(np.ones((32, 48), bool), 30)
FADE = np.linspace(0, 1, 48) * np.ones((32, 1))


def rgba(bits, alpha):
    color = np.rint(patches() / 255 * (2**bits - 1))
    return np.dstack([color, np.broadcast_to(alpha, SHOWN.shape)]).astype(np.uint16)


def files(image):
    return png(image), tiff(image, photometric="rgb", extrasamples=["unassalpha"])


@pytest.mark.parametrize(
    ("bits", "opaque"), [(8, 255), (10, 1023), (12, 4095), (14, 16383), (10, 4095), (16, 4095), (12, 255)]
)
def test_shallow_alpha_is_widened(bits, opaque):
    image = rgba(bits, SHOWN * opaque)
    assert np.array_equal(picture(image).keep, SHOWN)
    for data in files(image):
        assert np.array_equal(decode(data), rgba(bits, SHOWN * 65535))
        assert bit_depth(data) == bits
    for data in files(rgba(bits, opaque)):
        assert np.array_equal(decode(data), image[..., :3])
    assert np.array_equal(decode(png(image[..., 2:]))[..., 3], SHOWN * 65535)


@pytest.mark.parametrize(
    ("bits", "alpha"), [(16, 0), (16, 16383), (16, 4000), (12, 4000), (12, 257), (16, FADE * 4095)]
)
def test_faint_alpha_stays_faint(bits, alpha):
    image = rgba(bits, alpha)
    assert not picture(image).keep.any()
    for data in files(image):
        assert np.array_equal(decode(data), image)


def test_shallow_premultiplied_alpha_is_undone():
    image = rgba(12, np.where(SHOWN, 4095, 3000))
    image[..., :3] = np.rint(image[..., :3] * (image[..., 3:] / 4095))
    found = decode(tiff(image, photometric="rgb", extrasamples=["assocalpha"]))
    assert np.abs(found[..., :3].astype(int) - rgba(12, 0)[..., :3]).max() <= 1


def test_a_run_and_segment_agree_on_12_bit_alpha_and_so_does_a_mask(tmp_path):
    image = rgba(12, np.where(SHOWN, 4095, 2047))
    for folder, cut_out, masked in ("photos", image, image[..., :3]), ("keep", rgba(12, 4095), image):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "cut-out.png").write_bytes(png(cut_out))
        (tmp_path / folder / "masked.png").write_bytes(png(masked))
    ifsce.run(tmp_path / "photos", tmp_path / "out", k=3, mask=tmp_path / "keep", workers=0, quiet=True)
    found = masks(tmp_path / "out")
    for labels in found["cut-out.png"], found["masked.png"], ifsce.segment(image, k=3).labels:
        assert np.array_equal(labels, (stripes() + 1) * SHOWN)
