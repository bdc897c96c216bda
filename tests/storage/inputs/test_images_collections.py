"""Public collections of awkward files."""

import json
from io import BytesIO

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps

from ifsce.errors import ImageError
from ifsce.storage.inputs.formats import IMAGE_SUFFIXES
from ifsce.storage.inputs.images import read_image
from tests.samples import STORED


def test_pngsuite_agrees_with_its_dumps(data, capfd, caplog):
    files = sorted((data / "formats/pngsuite/png").glob("*.png"))
    assert len(files) > 150
    for file in files:
        image = read_image(file)
        if file.stem == "exif2c08":
            image = STORED[Image.open(BytesIO(file.read_bytes())).getexif()[274]](image)
        dump = json.loads((file.parents[1] / "json" / f"{file.stem}.json").read_text())
        expected = np.reshape(dump, (*image.shape[:2], 4))
        assert np.array_equal(image, expected[..., : image.shape[2]]), file.name
        assert (image.shape[2] == 4) == (expected[..., 3].min() < np.iinfo(image.dtype).max), file.name
    assert (capfd.readouterr().err, caplog.records) == ("", [])


def test_exif_pictures_are_upright(data):
    upright = read_image(data / "formats/exif/Landscape_1.jpg")[::8, ::8].astype(int)
    for orientation in range(9):
        image = read_image(data / f"formats/exif/Landscape_{orientation}.jpg")
        # Each picture has its own number painted on it.
        assert np.abs(image[::8, ::8] - upright).mean() < 4


def test_samples_agree_with_pillow(data):
    folders = data / "formats/pillow", data / "formats/beetles"
    files = [file for folder in folders for file in folder.iterdir() if file.suffix in IMAGE_SUFFIXES]
    assert len(files) == 40
    for file in files:
        if file.name == "multipage.tiff":
            with pytest.raises(ImageError, match="several pages"):
                read_image(file)
            continue
        image = read_image(file)
        theirs = ImageOps.exif_transpose(Image.open(BytesIO(file.read_bytes())))
        if theirs.mode.startswith("I;16"):
            assert np.array_equal(image[..., 0], theirs), file.name
            continue
        if (profile := theirs.info.get("icc_profile")) and theirs.mode in ("RGB", "RGBA", "CMYK"):
            mode = "RGBA" if theirs.mode == "RGBA" else "RGB"
            theirs = ImageCms.profileToProfile(
                theirs, BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode=mode
            )
        expected = np.asarray(theirs.convert("RGB" if theirs.mode == "LAB" else "RGBA"))[
            ..., : image.shape[2]
        ]
        difference = np.abs(image / (np.iinfo(image.dtype).max / 255) - expected)
        if image.shape[2] == 4:
            # Pillow cuts to 8 bits before it divides by alpha, so its faint pixels are coarse.
            difference *= expected[..., 3:] / 255
        assert difference.mean() < 1, file.name
