"""Giving the small pieces of a class to their neighbours. It works on *runs* of equal labels along a row."""

import numpy as np

from ifsce.pipeline.compiled.arrays import Bytes1, Bytes2, Doubles1, Doubles2, Ints1, Out
from ifsce.pipeline.compiled.kernels import helper, kernel
from ifsce.pipeline.pixels.totals import color_at
from ifsce.pipeline.regions.graph import Ids1, Ids2, distinct, join, number_sets, root

LEAST_PIECE = 16
"""In pixels, for a piece of its class's own colour. One halfway to its surroundings needs four times more."""
_LEAST_CONTRAST = 0.25
LARGE = round(LEAST_PIECE / _LEAST_CONTRAST)
"""A piece of so many pixels stays, whatever its colour."""


def sift(rgb: Bytes1, labels: Bytes2, means: Doubles2, gaps: Doubles2, *, local: bool = False) -> None:
    """Relabel each small piece, in place, as the larger one that has most of its border.

    Pieces hold together across corners, so that a thin slanting line is one piece. Label 0 takes no part.
    The classes' colours `means` and their squared `gaps` are indexed by label. If `local`, only large pieces
    take in others, and all those of a class count as one, so no label depends on pixels 2 x LARGE away.
    """
    flat, columns = labels.reshape(-1), labels.shape[1]
    opens = np.empty(flat.size + 1, bool)
    np.not_equal(flat[1:], flat[:-1], out=opens[1:-1])
    opens[::columns] = True
    starts = np.flatnonzero(opens)
    del opens

    piece = np.arange(len(starts) - 1, dtype=np.int32)
    run_labels = flat.take(starts[:-1])
    sides, lengths = _link(run_labels, starts, columns, piece)
    count = number_sets(piece)
    areas = np.bincount(piece, np.diff(starts)).astype(float)
    if local:
        large = areas.take(piece) >= LARGE
        names = np.where(large, count + run_labels.astype(np.int32), piece)
        piece = (np.cumsum(np.bincount(names) > 0, dtype=np.int32) - 1).take(names)
        areas = np.minimum(np.bincount(piece, np.diff(starts)), LARGE).astype(float)
        heeded = large.take(sides[:, 0]) != large.take(sides[:, 1])
        sides, lengths = sides[heeded], lengths[heeded]
    pairs, which = distinct(piece.take(sides), len(areas))
    hosts = _hosts(pairs, which, lengths, areas)
    _absorb(rgb, starts, piece, areas, hosts, means, gaps, flat)


@kernel
def _link(labels: Bytes1, starts: Ints1, columns: int, parents: Out[Ids1]) -> tuple[Ids2, Ids1]:
    """Join the runs of one label that touch. Return the others that do, (n, 2), and along how many pixels.

    `labels` is (runs,). `starts` has the first pixel of each run, and then the number of pixels.
    """
    runs, count = len(labels), 0
    sides, lengths = np.empty((3 * runs, 2), np.int32), np.empty(3 * runs, np.int32)
    row_end, lower = columns, runs
    for run in range(1, runs):
        if starts[run] == row_end:
            row_end, lower = row_end + columns, min(lower, run)
        elif labels[run - 1] and labels[run]:
            sides[count, 0], sides[count, 1], lengths[count] = run - 1, run, 1
            count += 1

    # Two cursors, a row apart, move on to the next end of a run in either row.
    upper, place = 0, columns
    while lower < runs:
        upper_end, lower_end = starts[upper + 1] + columns, starts[lower + 1]
        end = min(upper_end, lower_end)
        if labels[upper] == labels[lower]:
            join(parents, upper, lower)
        elif labels[upper] and labels[lower]:
            sides[count, 0], sides[count, 1], lengths[count] = upper, lower, end - place
            count += 1
        if upper_end == lower_end and np.uint32(end) % np.uint32(columns):
            for one, other in (upper, lower + 1), (upper + 1, lower):
                if labels[one] == labels[other]:
                    join(parents, one, other)
        upper, lower, place = upper + (upper_end == end), lower + (lower_end == end), end
    return sides[:count], lengths[:count]


@kernel
def _hosts(pairs: Ids2, which: Ids1, lengths: Ids1, areas: Doubles1) -> Ids1:
    """For each piece, the larger one that has most of its border, or else itself. `which` sorts `lengths`.

    Of equal borders the larger piece's wins, and of equal pieces the later counts as the larger.
    """
    borders, longest = np.zeros(len(pairs), np.int64), np.zeros(len(areas), np.int64)
    for contact in range(len(which)):
        borders[which[contact]] += lengths[contact]
    hosts = np.empty(len(areas), np.int32)
    for piece in range(len(areas)):
        hosts[piece] = piece
    for pair in range(len(pairs)):
        small, large = pairs[pair, 0], pairs[pair, 1]
        if areas[small] > areas[large]:
            small, large = large, small
        host = hosts[small]
        if (borders[pair], areas[large], large) > (longest[small], areas[host], host):
            longest[small], hosts[small] = borders[pair], large
    return hosts


@helper
def _is_clear(sums: Doubles1, area: float, surroundings: Doubles1, gap: float) -> bool:
    """Whether a piece is large enough for how far its colour, `sums` / `area`, is from its surroundings."""
    squares = 0.0
    for channel in range(3):
        squares += (sums[channel] / area - surroundings[channel]) ** 2
    return area * min(max(squares / gap, _LEAST_CONTRAST), 1.0) >= LEAST_PIECE


@kernel
def _absorb(
    rgb: Bytes1,
    starts: Ints1,
    piece_of: Ids1,
    areas: Doubles1,
    hosts: Out[Ids1],
    means: Doubles2,
    gaps: Doubles2,
    labels: Out[Bytes1],
) -> None:
    """Give each piece that is not clear the label in which its host ends up."""
    sums, label_of = np.zeros((len(areas), 3)), np.empty(len(areas), np.uint8)
    for run in range(len(piece_of)):
        piece = piece_of[run]
        label_of[piece] = labels[starts[run]]
        if areas[piece] < LARGE:
            for pixel in range(starts[run], starts[run + 1]):
                for channel, value in enumerate(color_at(rgb, pixel)):
                    sums[piece, channel] += value
    for each in range(len(areas)):
        around = label_of[hosts[each]]
        if _is_clear(sums[each], areas[each], means[around], gaps[label_of[each], around]):
            hosts[each] = each
    for run in range(len(piece_of)):
        if hosts[piece_of[run]] != piece_of[run]:
            label = label_of[root(hosts, piece_of[run])]
            for pixel in range(starts[run], starts[run + 1]):
                labels[pixel] = label
