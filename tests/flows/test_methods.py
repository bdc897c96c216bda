import numpy as np
import pytest

import ifsce
from ifsce.settings import METHODS
from tests.scenes import computed, masks, save, scene


@pytest.fixture
def folder(tmp_path):
    """A scene, one with a transparent corner, a single pixel, and an image with nothing to see."""
    cut = np.dstack([scene(1), np.full((24, 36), 255, np.uint8)])
    cut[:9, :9, 3] = 0
    images = {
        "scene": scene(0),
        "cut": cut,
        "pixel": scene(2)[:1, :1],
        "clear": np.zeros((5, 7, 4), np.uint8),
    }
    for name, pixels in images.items():
        save(tmp_path / "images" / f"{name}.png", pixels)
    return tmp_path / "images"


@pytest.mark.parametrize("method", METHODS)
def test_every_method_gives_the_same_result_by_every_route_and_resumes(method, folder, out):
    ran = ifsce.run(folder, out=out, method=method, k=3, workers=0, quiet=True)
    assert next(iter(computed(out))) == "histogram"
    opened, written = ifsce.open_run(out), masks(out)
    assert len(written) == 4
    for path, mask in written.items():
        expected = ifsce.segment(ifsce.read_image(folder / path), 3, method=method)
        for labels in mask, ran[path].labels, opened[path].labels:
            np.testing.assert_array_equal(labels, expected.labels)
        np.testing.assert_array_equal(opened[path].confidence, expected.confidence)

    ifsce.run(folder, out=out, method=method, k=3, workers=0, quiet=True)
    assert not any(computed(out).values())


def test_a_new_method_reuses_what_it_shares_with_the_last(folder, out):
    def stages_computed(method, k):
        ifsce.run(folder, out=out, method=method, k=k, workers=0, quiet=True)
        return [name for name, count in computed(out).items() if count]

    stages_computed("it2fcm", 3)
    assert stages_computed("it2fcm-mcla", 3) == ["members", "classes"]
    assert stages_computed("kmeans", 3) == ["memberships", "classes"]
    assert stages_computed("injw", 3) == ["points", "nystrom", "members", "classes"]
    assert stages_computed("injw", "auto") == ["members", "classes"]
    expected = ifsce.segment(scene(0), method="injw").nystrom[0.01]
    for stored, block in zip(ifsce.open_run(out)["scene.png"].nystrom[0.01], expected, strict=True):
        np.testing.assert_array_equal(stored, block)
