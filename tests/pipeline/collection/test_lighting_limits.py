import numpy as np

from ifsce.pipeline.collection.lighting import Lighting


def test_a_fit_to_unrelated_images_can_be_read_back():
    wild = np.random.default_rng(0).normal(0, 1e5, (6, 3))
    fitted = Lighting.of(np.ones(1), np.full((1, 3), 99.0), np.eye(3)[None], wild @ wild.T)
    assert Lighting.read(fitted.content()) == fitted
