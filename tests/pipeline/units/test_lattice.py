import numpy as np
import skimage.data

from ifsce.pipeline.units import lattice


def test_cells_are_left_whole_only_where_their_parts_would_give_the_same_boxes():
    outcomes = set()
    for image in skimage.data.coffee(), skimage.data.rocket(), skimage.data.chelsea():
        for most in 40, 150, 255, 400, 900:
            rgb, index = image.reshape(-1), (image[..., 0] > 20).astype(np.uint16).ravel()
            keys, pixels = lattice._count_cells(rgb, parts := index.copy(), lattice._cell_keys())
            keys.sort()
            outcomes.add(len(lattice._halve(keys, pixels, most, lattice._FINE_BITS)[1]) > 0)
            box_of, halvings = lattice._halve(*lattice._count_parts(rgb, parts, keys, pixels), most, 0)
            np.testing.assert_array_equal(lattice.boxes(rgb, index, most), halvings)
            np.testing.assert_array_equal(index, box_of[parts])
    assert outcomes == {False, True}
