import pytest

from ifsce import UsageError
from ifsce.storage.inputs.references import References


def pairs(folder, images, files, root="/field/day1"):
    for name in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    references = References(folder, "truth", images, root)
    return ["+".join(entry.path for entry in references.of(image)) for image in images]


@pytest.mark.parametrize(
    ("images", "files", "expected"),
    [
        ("1.jpg 10.JPG 1.5.jpg", "1.png 10.mat 1.5.TIF 1.txt ._1.png", ["1.png", "10.mat", "1.5.TIF"]),
        ("a/1.jpg b/1.jpg", "a/1.png b/1.png", ["a/1.png", "b/1.png"]),
        ("1.jpg 1.png", "1.jpg.png 1.png.png", ["1.jpg.png", "1.png.png"]),
        ("1.jpg.png 2.png", "1.png 2.jpg.png", ["1.png", "2.jpg.png"]),
        ("1.jpg 2.jpg", "1/ann.png 1/bo.png 2.png 2.mat", ["1/ann.png+1/bo.png", "2.mat+2.png"]),
        ("1.jpg 2_image.png", "1_mask.png 2-GT.png", ["1_mask.png", "2-GT.png"]),
        ("1.jpg 2.jpg", "1_image.png 1_gt.png 1_pred.png 2_pred.png", ["1_gt.png", "2_pred.png"]),
        ("caf\xe9.jpg", "cafe\u0301.png", ["cafe\u0301.png"]),
        ("a/1.jpg a/2.jpg b/2.jpg", "1.png 2.png", ["1.png", "", ""]),
        ("1.jpg 2.jpg", "day1/1.png day2/1.png day2/2.png", ["day1/1.png", ""]),
        ("a/1.jpg 2.jpg", "b/1.png 2.png", ["", "2.png"]),
        ("a.jpg a/1.jpg", "a/1.png", ["", "a/1.png"]),
        ("1.jpg 1_img.jpg", "1.png", ["1.png", ""]),
    ],
)
def test_pairing(tmp_path, images, files, expected):
    assert pairs(tmp_path, images.split(), files.split()) == expected


def test_an_image_is_not_its_own_reference(tmp_path):
    with pytest.raises(UsageError, match="apart from the images"):
        pairs(tmp_path, ["1.png"], ["1.png"], str(tmp_path))
    with pytest.raises(UsageError, match="apart from the images"):
        pairs(tmp_path, ["1.png"], ["other.png"], str(tmp_path))
    assert pairs(tmp_path, ["1.png"], ["1.mat"], str(tmp_path)) == ["1.mat"]


def test_a_folder_that_cannot_serve_is_a_wrong_call(tmp_path):
    with pytest.raises(UsageError, match="does not exist"):
        pairs(tmp_path / "gone", ["1.jpg"], [])
    with pytest.raises(UsageError, match="no images"):
        pairs(tmp_path, ["1.jpg"], ["1.txt"])
    with pytest.raises(UsageError, match=r"1\.jpg needs one such as 1\.png\."):
        pairs(tmp_path, ["1.jpg"], ["2.png"])
