import numpy as np
import pytest
from scipy import ndimage

from ifsce.pipeline.measures.pieces import number_pieces
from ifsce.pipeline.measures.splitting import basins
from tests.heaps import ellipse, heaps, long_objects, pack, speckled


def parts_of(mask):
    return number_pieces(mask, [1], split=True)


@pytest.mark.parametrize(
    "kind",
    [
        {"overlap": 0.01},
        {"radii": (6, 22)},
        {"aspects": (1.2, 1.7)},
        {"aspects": (1.5, 2.2), "radii": (7, 12)},
    ],
)
def test_heaps_are_counted_within_two_percent(kind):
    truth = heaps(11, 150, side=800, **kind)
    parts = parts_of(truth > 0)
    assert number_pieces(truth > 0, [1]).max() < truth.max() / 3
    assert parts.max() == pytest.approx(truth.max(), rel=0.02)
    assert np.array_equal(parts > 0, truth > 0)
    # And not by errors that cancel: nearly every ellipse is the better part of one object.
    owners = {np.bincount(truth[parts == part]).argmax() for part in range(1, parts.max() + 1)}
    assert len(owners) >= 0.98 * truth.max()


def test_long_objects_stay_whole():
    truth = long_objects(11, radii=(2, 14), across=5)
    assert parts_of(truth > 0).max() == truth.max()


def test_a_seed_with_highlights_stays_whole():
    seed = ellipse(26, 16, 0.5)
    seed[24:27, 22:25] = seed[33:35, 33:37] = False
    assert parts_of(seed).max() == 1


def test_discs_that_the_edge_cuts_are_parted():
    rows, columns = np.mgrid[:30, :80]
    assert parts_of((np.hypot(rows, columns - 25) < 15) | (np.hypot(rows, columns - 51) < 15)).max() == 2


def test_radii_are_euclidean_distances_to_another_piece_or_the_edge():
    labels = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(3, 70, 90)), (0, 4, 4)).argmax(
        axis=0
    )
    depth = sum(ndimage.distance_transform_edt(np.pad(labels == label, 1))[1:-1, 1:-1] for label in (1, 2))
    found = basins.find_basins(number_pieces(labels, [1, 2]))
    peaks = ndimage.maximum(depth, found.numbers, np.arange(len(found.radii)))
    np.testing.assert_allclose(found.radii, peaks, rtol=1e-6)
    np.testing.assert_allclose(found.half_widths, depth[*found.contacts[:, 2:].T], rtol=1e-6)


@pytest.mark.parametrize("share", [0.01, 0.25])
def test_grainy_nuclei_are_not_parted_at_their_holes(share):
    truth = heaps(11, 12, radii=(22, 30), aspects=(1, 1.4), overlap=0.03, size=2, side=500)
    grainy = speckled(truth, 0, share) > 0
    assert parts_of(grainy).max() == truth.max()
    assert np.array_equal(parts_of(grainy) > 0, grainy)


def test_the_gaps_of_a_tight_pack_are_not_filled():
    truth = pack(10, 1.92, reach=4)
    assert parts_of(truth > 0).max() == truth.max()
