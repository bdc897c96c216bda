from hypothesis import given
from hypothesis import strategies as st

from ifsce.flows.plan import cut


@given(st.lists(st.floats(0.001, 1), max_size=200), st.integers(1, 50))
def test_pieces_keep_the_order_and_the_budget(shares, workers):
    pieces = list(cut(range(len(shares)), shares, workers))
    assert [thing for piece in pieces for thing in piece] == list(range(len(shares)))
    assert all(piece and sum(shares[thing] for thing in piece) <= 1.000001 for piece in pieces)


def sizes(count, workers):
    return [len(piece) for piece in cut(range(count), [1 / 64] * count, workers)]


def test_workers_get_even_shares():
    assert sizes(100, 2) == [50, 50]
    assert sizes(60, 2) == [30, 30]
    assert sizes(160, 2) == [40] * 4


def test_many_workers_do_not_make_tiny_batches():
    assert min(sizes(100, 64)) > 20
    assert sizes(7, 64) == [7]
