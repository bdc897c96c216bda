"""The runs that the tests of the page on disk share."""

import numpy as np
import pytest

import ifsce
from tests.pages import BROKEN, NAMES, SHAPE, WRONG, run
from tests.scenes import save, scene


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home") / "my #photos 100%"
    for seed, name in enumerate(NAMES):
        save(folder / name, scene(seed, SHAPE))
    save(folder / "clear.png", np.zeros((8, 8, 4), np.uint8))
    (folder / BROKEN).write_text("text")
    return folder


@pytest.fixture(scope="session")
def drawn(photos):
    """A run with all its pictures, and with truth for two images, whose classes have other numbers."""
    for seed in (0, 2):
        labels = ifsce.segment(scene(seed, SHAPE), 3, method="ifsce-paper").labels
        if seed:
            labels[WRONG] = 3
        save(photos.parent / "truth" / NAMES[seed], np.array([0, 200, 0, 7], np.uint8)[labels])
    return run(photos, photos.parent / "drawn", truth=photos.parent / "truth")


@pytest.fixture(scope="session")
def shared(photos):
    return run(photos, photos.parent / "shared", method="ifsce", classes="collection")


@pytest.fixture(scope="session")
def undrawn(photos):
    return run(photos, photos.parent / "undrawn", pictured=False)
